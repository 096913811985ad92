"""Follows the trials' curves, and tells those that ASHA has stopped to end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from orchestrator.contract import Cell
from orchestrator.execution.job import ENOUGH, UNSCORED, watched_metric
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.search.asha import Curve, stops
from orchestrator.search.trials import Contest
from orchestrator.store.records import AttemptId
from orchestrator.store.view import SweepView


class Referee:
    def __init__(self, contests: Sequence[Contest], view: SweepView, give_up: Callable[[str], None]) -> None:
        self._view, self._give_up = view, give_up
        self._contests: defaultdict[str, list[Contest]] = defaultdict(list)  # two grids may share a trial
        for contest in contests:
            for trial in contest.trials:
                self._contests[trial.cell.id].append(contest)
        self._stored: dict[AttemptId, Curve] = {}
        self._judged: dict[Contest, tuple[list[Curve], set[str]]] = {}
        self._told: set[AttemptId] = set()
        self._were_running: set[str] = set()

    def curves(self, contest: Contest, scheduler: Scheduler | None = None) -> list[Curve]:
        """Without a scheduler nothing is to come, so a trial with no result has failed."""
        return [self._curve(trial.cell, scheduler) for trial in contest.trials]

    def cut_short(self, contest: Contest) -> list[Cell]:
        """Trials that were stopped under other rules, or against other rivals, and would not be now."""
        curves = self.curves(contest)
        stopped = stops(curves, contest.rule)
        return [
            trial.cell
            for position, trial in enumerate(contest.trials)
            if curves[position].state == "stopped" and position not in stopped
        ]

    def oversee(self, scheduler: Scheduler) -> None:
        for key in self._were_running - scheduler.unfinished.keys():
            if UNSCORED in (error := self._view.state(self._view.cells[key])[1] or ""):
                self._give_up(error.removeprefix("failed: "))  # the others would train in vain too
        self._were_running = set(scheduler.running)
        active = {contest for key in scheduler.running for contest in self._contests[key]}
        losers = {contest: self._losers(contest, scheduler) for contest in active}
        for key, running in scheduler.running.items():
            attempt = self._view.current(running.work.cell).attempt
            if attempt not in self._told and all(key in losers[contest] for contest in self._contests[key]):
                self._view.ledger.blobs.put(f"{attempt.folder}/{ENOUGH}", b"")
                self._told.add(attempt)

    def _losers(self, contest: Contest, scheduler: Scheduler) -> set[str]:
        curves = self.curves(contest, scheduler)
        if contest not in self._judged or self._judged[contest][0] != curves:
            self._judged[contest] = curves, {contest.trials[n].cell.id for n in stops(curves, contest.rule)}
        return self._judged[contest][1]

    def _curve(self, cell: Cell, scheduler: Scheduler | None) -> Curve:
        current = self._view.current(cell)
        if result := current.generation.result:
            if current.attempt not in self._stored:
                name = watched_metric(cell)
                scores = [point.metrics[name] for point in current.curves() if name in point.metrics]
                self._stored[current.attempt] = Curve(scores, result["notes"]["trial"])
            return self._stored[current.attempt]
        if scheduler and (running := scheduler.running.get(cell.id)):
            return Curve(running.usage.scores)
        return Curve() if scheduler and cell.id in scheduler.unfinished else Curve(state="failed")
