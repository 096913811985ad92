"""The queue and its policy, with no clock, store or cluster of its own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from orchestrator.execution.job import Ended, News
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling import triage
from orchestrator.scheduling.backlog import Backlog, Verdict
from orchestrator.scheduling.board import Device, Running, Work
from orchestrator.scheduling.needs import could_ever_fit
from orchestrator.scheduling.placement import LOOK_AHEAD, Round
from orchestrator.scheduling.retries import give_up_reason
from orchestrator.scheduling.sampling import count_crowd, sample_finished, sample_running
from orchestrator.scheduling.timing import soonest_end

MOST_GPUS_ASKED = 256


class Scheduler:
    def __init__(self, works: Sequence[Work], measured: Measurements, retries: int) -> None:
        self.measured, self._retries = measured, retries
        self.devices: dict[str, Device] = {}
        self.running: dict[str, Running] = {}
        self.alike = triage.AlikeFailures(works)
        self._backlog = Backlog(works, measured)
        self.unfinished = self._backlog.unfinished
        self._kept: dict[bool, list[Device]] = {False: [], True: []}  # by the sort of cell that they wait for

    def waiting(self, on_gpu: bool) -> list[Work]:
        return self._backlog.waiting[on_gpu]

    def add_device(self, device: Device) -> None:
        self.devices[device.id] = device
        device.host.devices.append(device)

    def remove_device(self, device: Device) -> None:
        """Its cells must have been given to `settle` first."""
        del self.devices[device.id]
        device.host.devices.remove(device)

    def place(self, now: float) -> list[Running]:
        self._backlog.sort({device.is_gpu: device.name for device in self.devices.values()})
        started = []
        for on_gpu in (True, False):
            turn = Round(self.waiting(on_gpu), self._usable(on_gpu), self._kept[not on_gpu], self.measured)
            started += [self.start(work, device, now) for work, device in turn.placements()]
            self._kept[on_gpu] = turn.kept
        return started

    def start(self, work: Work, device: Device, now: float) -> Running:
        self.waiting(work.on_gpu).remove(work)
        count_crowd(device, now)
        self.running[work.cell.id] = device.running[work.cell.id] = running = Running(work, device, now)
        if len(neighbours := device.host.running) > 1:
            for neighbour in neighbours:
                neighbour.had_host_company = True
        return running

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
            return list(self._succeed(work, device))
        reason = give_up_reason(running, ended, self._retries, self.measured)
        others = [d for d in self._usable(work.on_gpu) if d is not device and could_ever_fit(work, d)]
        if ended.ending == "error" and device.is_gpu:
            triage.note_error(running, others, now)
            if work in device.failure_streak and triage.is_suspect(device) and others:
                reason = None  # the GPU is in doubt, and only a try elsewhere can tell
        if reason is None:
            self._backlog.enqueue(work)
            return [Verdict("again", work.cell, work.last_problem)]
        failed = list(self._backlog.drop(work, "failed", reason))
        return [*failed, *self._hold_back_its_like(work, may_be_one_gpu=bool(others))]

    def oversized(self, on_gpu: bool) -> list[Work]:
        """Waiting cells that none of the present devices could hold."""
        devices = self._usable(on_gpu)
        front = islice(self.waiting(on_gpu), LOOK_AHEAD) if devices else ()
        return [work for work in front if not any(could_ever_fit(work, device) for device in devices)]

    def refuse(self, work: Work) -> list[Verdict]:
        if work.cell.id not in self.unfinished:
            return []  # held back with an earlier one
        if not (work.least_gpu_memory or work.least_host_memory):
            reason = "its `resources` ask for more memory than any device has"
            return list(self._backlog.withdraw(work, "held", reason))
        failed = list(self._backlog.withdraw(work, "failed", f"failed: {work.last_problem}"))
        return [*failed, *self._hold_back_its_like(work, may_be_one_gpu=False)]

    def gpus_wanted(self, present: int) -> int:
        """Whole GPUs. Those that are `present` anyway are spread over; new ones only when they would be filled."""
        gpus = [device for device in self.devices.values() if device.is_gpu]
        # A broken GPU is kept, or the cluster would only offer it again.
        kept = sum(bool(device.running) or device.retired or triage.is_suspect(device) for device in gpus)
        if not (waiting := self.waiting(True)):
            return kept
        # Until one has joined, the device that earlier runs measured is the best guess.
        earlier = self.measured.speed.get(waiting[0].kind.workload, ())
        name = gpus[0].name if gpus else next(iter(earlier), "")
        front = islice(waiting, MOST_GPUS_ASKED * 4)
        crowds = (1 if work.exclusive else self.measured.best_crowd(work.kind, name) for work in front)
        filled = kept + math.ceil(round(sum(1 / crowd for crowd in crowds), 6))
        larger = len(gpus) + 1 if self.oversized(True) else 0
        return min(max(filled, larger, min(kept + len(waiting), present)), MOST_GPUS_ASKED)

    def seconds_to_go(self) -> float | None:
        """None until every workload that has cells to train has been timed here."""
        seconds = 0.0
        for on_gpu in {work.on_gpu for work in self.unfinished.values()}:
            if not (devices := self._usable(on_gpu)):
                return None
            timed = []
            for work in self.unfinished.values():
                if work.on_gpu == on_gpu and self.measured.speeds_like(work.kind, devices[0].name):
                    timed.append(work)
                elif work.on_gpu == on_gpu and work.cell.kind in ("train", "search"):
                    return None
            seconds = max(seconds, soonest_end(timed, devices[0].name, len(devices), self.measured))
        return seconds

    def _usable(self, on_gpu: bool) -> list[Device]:
        return [d for d in self.devices.values() if d.is_gpu == on_gpu and not (d.retired or d.draining)]

    def _succeed(self, work: Work, device: Device) -> Iterator[Verdict]:
        yield Verdict("done", work.cell)
        self._backlog.finish(work)
        released = [
            each for each in self.alike.note_success(work.cell) if self._backlog.dropped.get(each) == "held"
        ]
        if released:
            yield Verdict("notice", work.cell, f"{work.cell.name} has finished, so those held back go on.")
        for each in released:
            yield from self._backlog.revive(each)
        for broken in triage.convicted_by(work, device, self._usable(True)):
            broken.retired = True
            failures = f"{broken.id} failed {len(broken.failure_streak)} cells in a row"
            yield Verdict(
                "notice", work.cell, f"{failures}, one of which finished elsewhere. It is taken out of use."
            )
            for victim in broken.failure_streak:
                victim.errors = 0
                if self._backlog.dropped.get(victim) == "failed":
                    yield from self._backlog.revive(victim, f"it had failed on {broken.id}")

    def _hold_back_its_like(self, work: Work, *, may_be_one_gpu: bool) -> Iterator[Verdict]:
        count, like = self.alike.note_failure(work, may_be_one_gpu)
        held = [
            other
            for other in like
            if other.cell.id in self.unfinished and other.cell.id not in self.running and not other.errors
        ]
        why = f"{count} cells like {work.cell.name} failed alike, and none has finished: {work.last_problem}"
        if held:
            yield Verdict(
                "notice", work.cell, f"Holding back {len(held)} more until the next run, since {why}"
            )
        for other in held:
            yield from self._backlog.withdraw(other, "held", f"held back, since {why}")
