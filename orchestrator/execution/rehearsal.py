"""A few steps of a cell, on the sweep's own inputs, that write nothing to the sweep's store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Event
from typing import Any, TypeVar

from orchestrator.contract import Cell, Metrics, Run
from orchestrator.execution.attempt import prepare_process
from orchestrator.execution.job import Job
from orchestrator.execution.live_run import LiveRun, Stopped, as_metrics
from orchestrator.execution.state import snapshot
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId

T = TypeVar("T")
STEPS = 3


def rehearse(cell: Cell, run: Run) -> Metrics:
    """The workload of a job in a throwaway store. Its one parameter is the job to try."""
    job: Job = cell.params["job"]
    rehearsal = _RehearsalRun(job, run)
    with suppress(Stopped):
        as_metrics(prepare_process(job, rehearsal)(job.cell, rehearsal), f"what {job.workload} returns")
    return {"steps": rehearsal.steps}


class _RehearsalRun(LiveRun):
    def __init__(self, job: Job, outer: Run) -> None:
        attempt, blobs = AttemptId(job.cell.id, 0, 1), open_blobs(job.store)
        scratch = outer.artifacts.with_name("rehearsal")
        scratch.mkdir()
        super().__init__(job, attempt, blobs, outer.device, scratch, Event(), lambda **_: None)
        self._outer, self._progressed = outer, 0

    @property
    def steps(self) -> int:
        return max(self._progressed, len(self.points))

    @property
    def stopping(self) -> bool:
        return self.steps >= STEPS

    def checkpoint(self, state: Mapping[str, Any] | Callable[[], Mapping[str, Any]]) -> None:
        snapshot(state() if callable(state) else state)  # raises if it could not be saved
        if self.stopping:
            raise Stopped

    def progress(self, done: float, total: float) -> None:
        self._progressed += 1
        self.report()

    def report(self, *, at_once: bool = False) -> None:
        self._outer.progress(self.steps, STEPS)
        if self.steps > STEPS:  # it had its chance to checkpoint
            raise Stopped

    def settle(self, name: str, proposal: T) -> T:
        return self._outer.settle(name, proposal)
