"""Asks Ray Tune's ASHA which trials stop.

Its answers depend on the order in which scores reach it. So at each rung it hears them in the order of the
draws, whichever trial got there first, and the outcome is that of running the trials one after another.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

ENDLESS = 2**30  # trials end by themselves, never because ASHA's `max_t` is reached


@dataclass(frozen=True)
class Rule:
    mode: Literal["max", "min"]
    grace_period: int
    reduction_factor: int
    keeps_best: bool = False  # the workload reports its best epoch's weights, and not its last


@dataclass(frozen=True)
class Curve:
    """A trial's validation scores so far."""

    scores: Sequence[float] = ()
    state: Literal["open", "stopped", "finished", "diverged", "failed"] = "open"

    @property
    def could_grow(self) -> bool:
        return self.state in ("open", "stopped")


def stops(curves: Sequence[Curve], rule: Rule) -> dict[int, int]:
    """The rung at which each losing trial stops, by its position."""
    rivals = dict(enumerate(curves))
    while True:
        stopped = _ask_asha(rivals, rule)
        # One that led and then diverged must not knock out the stable ones.
        spoiler = next((n for n in rivals if curves[n].state == "diverged" and n not in stopped), None)
        if spoiler is None:
            return stopped
        del rivals[spoiler]


def _ask_asha(curves: Mapping[int, Curve], rule: Rule) -> dict[int, int]:
    from ray.tune.schedulers import ASHAScheduler

    asha: Any = ASHAScheduler("rung", "score", rule.mode, ENDLESS, rule.grace_period, rule.reduction_factor)
    trials = {position: SimpleNamespace(trial_id=position) for position in curves}
    for trial in trials.values():
        asha.on_trial_add(None, trial)
    stopped, rung = {}, rule.grace_period
    while trials:
        going_on = {}
        for position, trial in trials.items():
            curve = curves[position]
            if len(curve.scores) < rung and curve.could_grow:
                break  # its score is not in yet, and the later trials are judged against it
            if len(curve.scores) >= rung:
                result = {"rung": rung, "score": curve.scores[rung - 1]}
                if math.isfinite(result["score"]) and asha.on_trial_result(None, trial, result) != asha.STOP:
                    going_on[position] = trial
                else:
                    stopped[position] = rung
        trials, rung = going_on, rung * rule.reduction_factor
    return stopped


def winner(curves: Sequence[Curve], rule: Rule) -> tuple[int, float] | None:
    """The position and score of the best trial that ASHA let finish; of equals, the first."""
    stopped, best = stops(curves, rule), max if rule.mode == "max" else min
    finals = {}
    for position, curve in enumerate(curves):
        if curve.state == "finished" and position not in stopped:  # it may have finished before it was told
            counted = curve.scores if rule.keeps_best else curve.scores[-1:]
            if finite := [score for score in counted if math.isfinite(score)]:
                finals[position] = best(finite)
    return best(finals.items(), key=lambda item: item[1], default=None)
