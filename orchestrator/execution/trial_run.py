"""The `Run` of a search trial, which reports its validation curve and can be ended early."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from orchestrator.contract import BadInput, Cell, Metrics, Run, StoreError
from orchestrator.execution.job import ENOUGH, UNSCORED, watched_metric
from orchestrator.execution.live_run import LiveRun

ASK_SECONDS = 0.5


class Enough(BaseException):
    """Not an Exception, so that the cell's own handlers let it pass."""


class TrialRun(LiveRun):
    _enough: Event

    def call(self, function: Callable[[Cell, Run], Metrics]) -> Metrics:
        """What the function returns may be test scores, so it is thrown away unread."""
        self._enough, name = Event(), watched_metric(self._job.cell)
        Thread(target=self._listen, daemon=True).start()
        try:
            function(self._job.cell, self)
            ending = "finished"
        except Enough:
            ending = "stopped"
        except FloatingPointError as error:  # a fair answer about these parameters, and no failure
            print(f"foldsweep: the trial diverged: {error}")
            ending = "diverged"
        scores = self._scores()
        if not scores and ending == "finished":
            logged = ", ".join(sorted({each for point in self.points for each in point.metrics}))
            raise BadInput(
                f"{UNSCORED} `{name}`, which it must give to run.log; it logged {logged or 'nothing'}"
            )
        self.note(trial=ending)
        return {name: scores[-1]} if scores else {}

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        super().log(step, metrics)
        self._end_if_told()

    def progress(self, done: float, total: float) -> None:
        super().progress(done, total)
        self._end_if_told()

    def _usage(self, now: float) -> dict[str, Any]:
        return {**super()._usage(now), "scores": self._scores()}

    def _scores(self) -> tuple[float, ...]:
        name = watched_metric(self._job.cell)
        return tuple(point.metrics[name] for point in self.points if name in point.metrics)

    def _end_if_told(self) -> None:
        if self._enough.is_set():
            raise Enough

    def _listen(self) -> None:
        while not self._enough.is_set():
            time.sleep(ASK_SECONDS)
            with suppress(StoreError):
                if self._blobs.get(f"{self._attempt.folder}/{ENOUGH}") is not None:
                    self._enough.set()
