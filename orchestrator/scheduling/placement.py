"""Decides which waiting cells start on which devices."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Device, Work

LOOK_AHEAD = 200  # waiting cells considered at a time, which keeps the cost per cell flat
UNMEASURED_HOST_MEMORY = 2 * 2**30
ENDGAME_CELLS_PER_GPU = 64


def host_need(work: Work, device: Device, measured: Measurements) -> int:
    """What to set aside. A guess is capped by what there is; a stated or proven need is not."""
    expected = measured.expected_memory(work.kind, work.on_gpu)
    guess = expected[0] if expected else min(UNMEASURED_HOST_MEMORY, device.host.memory // device.host.cores)
    return max(work.given_host_memory or min(guess, device.host.memory), work.least_host_memory)


def gpu_need(work: Work, device: Device, measured: Measurements) -> float:
    if not device.memory:
        return 0
    expected = measured.expected_memory(work.kind, work.on_gpu)
    guess = min(expected[1], device.usable_memory) if expected else device.usable_memory / 2
    return max(work.given_gpu_memory or guess, work.least_gpu_memory)


def could_ever_fit(work: Work, device: Device) -> bool:
    """Were it alone there. Other people's processes may leave, so a stated need waits for them."""
    stated = (work.given_gpu_memory or 0) <= device.usable_memory + device.foreign_memory
    return (
        work.on_gpu == device.is_gpu
        and not (device.retired or device.draining)
        and max(work.given_host_memory or 0, work.least_host_memory) <= device.host.memory
        and (not device.is_gpu or (stated and work.least_gpu_memory <= device.usable_memory))
    )


def load(device: Device, measured: Measurements) -> float:
    """1 when one more cell would not raise the device's throughput."""
    works = [running.work for running in device.running.values()]
    if any(work.exclusive for work in works):
        return 1
    if device.is_gpu:
        return sum(1 / measured.best_crowd(work.kind, device.name) for work in works)
    return sum(work.cores for work in works) / device.host.cores


def fits_now(work: Work, device: Device, measured: Measurements) -> bool:
    if device.running and (work.exclusive or load(device, measured) > 0.999):
        return False
    host = device.host
    neighbours = host.running
    if device.running and sum(other.work.cores for other in neighbours) + work.cores > host.cores:
        return False
    held = sum(max(host_need(o.work, o.device, measured), o.usage.host_memory) for o in neighbours)
    if held + host_need(work, device, measured) > host.memory:
        return False
    on_gpu = sum(max(gpu_need(o.work, device, measured), o.usage.gpu_memory) for o in device.running.values())
    crowded_out = device.is_gpu and device.foreign_memory > 0.9 * device.memory > 0
    return not crowded_out and on_gpu + gpu_need(work, device, measured) <= device.usable_memory


def seconds_left(work: Work, device_name: str, crowd: int, measured: Measurements) -> float:
    return work.left * work.amount / measured.speed_at(work.kind, device_name, crowd)


def chain_seconds(work: Work, device_name: str, measured: Measurements) -> float:
    """Its own time alone on a device, and that of the longest line of cells that wait for it."""
    return seconds_left(work, device_name, 1, measured) + _tail_seconds(work, device_name, measured)


def _tail_seconds(work: Work, device_name: str, measured: Measurements) -> float:
    return max((chain_seconds(other, device_name, measured) for other in work.dependants), default=0)


def finish_seconds(works: Iterable[Work], device: Device, measured: Measurements) -> float:
    """When these cells, sharing a device, and those that wait for them would be done."""
    left = {work: work.left * work.amount for work in works}
    now = finish = 0.0
    while left:
        speeds = {work: measured.speed_at(work.kind, device.name, len(left)) for work in left}
        first = min(left, key=lambda work: left[work] / speeds[work])
        step = left.pop(first) / speeds[first]
        left = {work: amount - step * speeds[work] for work, amount in left.items()}
        now += step
        finish = max(finish, now + _tail_seconds(first, device.name, measured))
    return finish


def device_seconds(work: Work, device_name: str, measured: Measurements) -> float:
    """The share of a well-packed device's time that it takes."""
    speeds = measured.speeds(work.kind.model, device_name) or measured.speeds(work.kind.workload, device_name)
    return min(seconds_left(work, device_name, crowd, measured) / crowd for crowd in speeds or [1])


class Round:
    """One pass over the cells that wait for one sort of device, longest first."""

    def __init__(self, waiting: Sequence[Work], devices: Sequence[Device], measured: Measurements) -> None:
        self._waiting, self._devices, self._measured = waiting, devices, measured
        self._finish: dict[Device, float] = {}

    def placements(self) -> Iterator[tuple[Work, Device]]:
        """The caller must put each cell on its device before it asks for the next."""
        free = [device for device in self._devices if load(device, self._measured) < 0.999]
        reserved = False
        for work in list(islice(self._waiting, LOOK_AHEAD)):
            if not free:
                return
            possible = [device for device in self._devices if could_ever_fit(work, device)]
            possible = [device for device in possible if device.id not in work.failed_on] or possible
            fitting = [d for d in possible if d in free and fits_now(work, d, self._measured)]
            if fitting and (device := self._best(work, fitting, possible)):
                yield work, device
                self._finish.pop(device, None)
                free = [other for other in free if other is not device or load(other, self._measured) < 0.999]
            elif possible and not fitting and not reserved:
                # Smaller cells would take each gap as it opened, so the first that cannot start keeps one.
                reserved = True
                kept = self._to_reserve(work, possible)
                free = [other for other in free if other not in kept]

    def _best(self, work: Work, fitting: list[Device], possible: list[Device]) -> Device | None:
        if not work.on_gpu or len(possible) == 1:
            return min(fitting, key=lambda device: load(device, self._measured))
        finishes = {
            device: finish_seconds(
                [work, *(other.work for other in device.running.values())], device, self._measured
            )
            for device in fitting
        }
        best = min(fitting, key=lambda device: (finishes[device], device.memory))
        if not best.running or finishes[best] <= self._horizon:
            return best
        # Joining would slow the cells that end the sweep. Wait, if another GPU will be done sooner.
        after = min(self._finish_of(d) + chain_seconds(work, d.name, self._measured) for d in possible)
        return best if finishes[best] <= after else None

    def _to_reserve(self, work: Work, possible: list[Device]) -> list[Device]:
        device = min(possible, key=self._finish_of)
        host = device.host
        fair_share = host.memory / len(host.devices), host.cores / len(host.devices)
        needs_host = host_need(work, device, self._measured) > fair_share[0] or work.cores > max(
            fair_share[1], 1
        )
        return host.devices if needs_host else [device]

    def _finish_of(self, device: Device) -> float:
        if device not in self._finish:
            works = (running.work for running in device.running.values())
            self._finish[device] = finish_seconds(works, device, self._measured)
        return self._finish[device]

    @cached_property
    def _horizon(self) -> float:
        """The soonest that the sweep could end."""
        if len(self._waiting) > ENDGAME_CELLS_PER_GPU * len(self._devices):
            return math.inf
        name = self._devices[0].name
        works = {
            *self._waiting,
            *(running.work for device in self._devices for running in device.running.values()),
        }
        total = sum(device_seconds(work, name, self._measured) for work in works)
        return max(total / len(self._devices), *(chain_seconds(work, name, self._measured) for work in works))
