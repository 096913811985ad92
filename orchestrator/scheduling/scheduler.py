"""The queue and its policy, with no clock, store or cluster of its own."""

from __future__ import annotations

import math
from bisect import insort_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from orchestrator.contract import Cell
from orchestrator.execution.job import Ended, News
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling import triage
from orchestrator.scheduling.board import Device, Running, Work
from orchestrator.scheduling.placement import LOOK_AHEAD, Round, chain_seconds, could_ever_fit, device_seconds
from orchestrator.scheduling.retries import give_up_reason
from orchestrator.scheduling.sampling import count_crowd, sample_finished, sample_running

MOST_GPUS_ASKED = 256


@dataclass(frozen=True)
class Verdict:
    """What became of a cell. A `notice` is about the sweep, and `cell` is then only an example."""

    what: Literal["done", "again", "failed", "held", "blocked", "notice"]
    cell: Cell
    message: str = ""


class Scheduler:
    """`works` must list a cell after its upstream, if that is among them."""

    def __init__(self, works: Sequence[Work], measured: Measurements, retries: int) -> None:
        self.measured, self._retries = measured, retries
        self.devices: dict[str, Device] = {}
        self.running: dict[str, Running] = {}
        self.unfinished = {work.cell.id: work for work in works}
        self.alike = triage.AlikeFailures()
        self._waiting: dict[bool, list[Work]] = {False: [], True: []}  # by `on_gpu`, in order of starting
        self._order: dict[Work, tuple[bool, float]] = {}
        self._ordered_with = -1
        self._failed: set[str] = set()
        for work in works:
            if upstream := self.unfinished.get(work.cell.upstream):
                upstream.dependants.append(work)
            else:
                self._waiting[work.on_gpu].append(work)

    def waiting(self, on_gpu: bool) -> Sequence[Work]:
        return self._waiting[on_gpu]

    def add_device(self, device: Device) -> None:
        self.devices[device.id] = device
        device.host.devices.append(device)

    def remove_device(self, device: Device) -> None:
        """Its cells must have been given to `settle` first."""
        del self.devices[device.id]
        device.host.devices.remove(device)

    def place(self, now: float) -> list[Running]:
        self._reorder()
        started = []
        for on_gpu, waiting in self._waiting.items():
            for work, device in Round(waiting, self._usable(on_gpu), self.measured).placements():
                waiting.remove(work)
                count_crowd(device, now)
                self.running[work.cell.id] = device.running[work.cell.id] = running = Running(
                    work, device, now
                )
                if len(neighbours := device.host.running) > 1:
                    for neighbour in neighbours:
                        neighbour.had_host_company = True
                started.append(running)
        return started

    def observe(self, device: Device, news: News, now: float) -> None:
        device.foreign_memory = news.foreign_memory
        device.draining |= news.draining
        sample_running(device, news.usage, self.measured, now)

    def settle(self, ended: Ended, now: float) -> list[Verdict]:
        running = self.running.pop(ended.cell)
        work, device = running.work, running.device
        count_crowd(device, now)
        del device.running[ended.cell]
        if ended.ending == "done":
            sample_finished(running, ended, self.measured, now)
            return [Verdict("done", work.cell), *self._succeed(work, device)]
        reason = give_up_reason(running, ended, self._retries, self.measured)
        if ended.ending == "error":
            triage.note_error(work, device, list(self.devices.values()))
            if reason and work in device.failure_streak and device not in self._usable(work.on_gpu):
                reason = None  # the GPU is in doubt, and only a try elsewhere can tell
        if reason is None:
            self._enqueue(work)
            return [Verdict("again", work.cell, work.last_problem)]
        return list(self._fail(work, reason))

    def oversized(self, on_gpu: bool) -> list[Work]:
        """Waiting cells that none of the present devices could hold."""
        devices = [
            device for device in self.devices.values() if device.is_gpu == on_gpu and not device.draining
        ]
        front = islice(self._waiting[on_gpu], LOOK_AHEAD) if devices else ()
        return [work for work in front if not any(could_ever_fit(work, device) for device in devices)]

    def refuse(self, work: Work) -> list[Verdict]:
        if work.cell.id not in self.unfinished:
            return []  # held back with an earlier one
        self._waiting[work.on_gpu].remove(work)
        if work.times_out_of_memory:
            return list(self._fail(work, f"failed: {work.last_problem}"))
        return list(self._drop(work, "held", "its `resources` ask for more memory than any device has"))

    def gpus_wanted(self, present: int) -> int:
        """Whole GPUs. Those that are `present` anyway are spread over; new ones only when they would be filled."""
        gpus = [device for device in self.devices.values() if device.is_gpu]
        kept = sum(bool(device.running) or device.retired for device in gpus)
        waiting, name = self._waiting[True], gpus[0].name if gpus else ""
        if not waiting:
            return kept
        front = islice(waiting, MOST_GPUS_ASKED * 4)
        crowds = (1 if work.exclusive else self.measured.best_crowd(work.kind, name) for work in front)
        filled = kept + math.ceil(sum(1 / crowd for crowd in crowds))
        larger = len(gpus) + 1 if self.oversized(True) else 0
        return min(max(filled, larger, min(kept + len(waiting), present)), MOST_GPUS_ASKED)

    def seconds_to_go(self) -> float | None:
        """None until every workload that has cells to train has been timed here."""
        seconds = 0.0
        for on_gpu in (False, True):
            works = [work for work in self.unfinished.values() if work.on_gpu == on_gpu]
            if not works:
                continue
            devices = self._usable(on_gpu)
            name = devices[0].name if devices else ""
            timed = {
                kind: bool(self.measured.speeds(kind, name))
                for kind in {work.kind.workload for work in works}
            }
            if not devices or not all(
                timed[work.kind.workload] for work in works if work.cell.kind == "train"
            ):
                return None
            works = [work for work in works if timed[work.kind.workload]]
            total = sum(device_seconds(work, name, self.measured) for work in works) / len(devices)
            seconds = max([seconds, total, *(chain_seconds(work, name, self.measured) for work in works)])
        return seconds

    def _usable(self, on_gpu: bool) -> list[Device]:
        return triage.trusted([device for device in self.devices.values() if device.is_gpu == on_gpu])

    def _rank(self, work: Work) -> tuple[bool, float]:
        name = next((device.name for device in self.devices.values() if device.is_gpu == work.on_gpu), "")
        return work.failed_before, -chain_seconds(work, name, self.measured)

    def _reorder(self) -> None:
        """Sort again when more kinds have been timed: at each new one while few, then ever more rarely."""
        known = len(self.measured.speed)
        if self.devices and known > self._ordered_with * (1.5 if known > 64 else 1):
            self._ordered_with = known
            for waiting in self._waiting.values():
                self._order.update((work, self._rank(work)) for work in waiting)
                waiting.sort(key=self._order.__getitem__)

    def _enqueue(self, work: Work) -> None:
        # A cell to be tried again keeps its place, so that its verdict comes soon.
        self._order.setdefault(work, self._rank(work))
        insort_left(self._waiting[work.on_gpu], work, key=self._order.__getitem__)

    def _succeed(self, work: Work, device: Device) -> Iterator[Verdict]:
        del self.unfinished[work.cell.id]
        self.alike.note_success(work.cell)
        for dependant in work.dependants:
            if dependant.cell.id in self.unfinished:
                self._enqueue(dependant)
        for broken in triage.convicted_by(work, device, list(self.devices.values())):
            broken.retired = True
            message = f"{broken.id} failed {len(broken.failure_streak)} cells in a row, one of which finished elsewhere"
            yield Verdict("notice", work.cell, f"{message}. It is taken out of use.")
            for victim in broken.failure_streak:
                victim.errors = 0
                if victim.cell.id in self._failed:
                    self._revive(victim)
                    self._enqueue(victim)
                    yield Verdict("again", victim.cell, f"it had failed on {broken.id}")

    def _revive(self, work: Work) -> None:
        self._failed.discard(work.cell.id)
        self.unfinished[work.cell.id] = work
        for dependant in work.dependants:
            self._revive(dependant)

    def _fail(self, work: Work, reason: str) -> Iterator[Verdict]:
        self._failed.add(work.cell.id)
        yield from self._drop(work, "failed", reason)
        scope = self.alike.note_failure(work.cell, work.last_problem)
        if scope is None:
            return
        waiting = self._waiting[work.on_gpu]
        held = [other for other in waiting if scope in triage.scopes(other.cell) and not other.errors]
        waiting[:] = [other for other in waiting if scope not in triage.scopes(other.cell) or other.errors]
        why = f"{triage.ALIKE} cells like {work.cell.name} failed alike, and none has finished: {work.last_problem}"
        if held:
            yield Verdict(
                "notice", work.cell, f"Holding back {len(held)} more until the next run, since {why}"
            )
        for other in held:
            yield from self._drop(other, "held", f"held back, since {why}")

    def _drop(self, work: Work, what: Literal["failed", "held", "blocked"], reason: str) -> Iterator[Verdict]:
        if self.unfinished.pop(work.cell.id, None):
            yield Verdict(what, work.cell, reason)
            for dependant in work.dependants:
                yield from self._drop(dependant, "blocked", f"it needs {work.cell.name}")
