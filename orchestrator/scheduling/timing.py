"""Expected durations, from measured speeds."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache

from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Work


def chain_seconds(work: Work, device: str, measured: Measurements) -> float:
    """Its own time alone on a device of this name, and that of the longest line of cells that wait for it."""
    return work.left * work.amount / measured.speed_at(work.kind, device, 1) + _tail(work, device, measured)


def finish_seconds(works: Iterable[Work], device: str, measured: Measurements) -> float:
    """When these cells, sharing a device, and those that wait for them would be done."""
    left = {work: work.left * work.amount for work in works}
    now = finish = 0.0
    while left:
        speeds = {work: measured.speed_at(work.kind, device, len(left)) for work in left}
        first = min(left, key=lambda work: left[work] / speeds[work])
        step = left.pop(first) / speeds[first]
        left = {work: amount - step * speeds[work] for work, amount in left.items()}
        now += step
        finish = max(finish, now + _tail(first, device, measured))
    return finish


def soonest_end(
    works: Collection[Work], device: str, count: int, measured: Measurements, *, hopeful: bool = False
) -> float:
    """The larger of all their work spread over `count` well-packed devices, and their longest chain."""
    throughput = cache(measured.hoped_throughput if hopeful else measured.throughput)
    total = sum(work.left * work.amount / throughput(work.kind, device) for work in works)
    return max([total / count, *(chain_seconds(work, device, measured) for work in works)])


def _tail(work: Work, device: str, measured: Measurements) -> float:
    # An untimed dependant is a transfer or a score, which is brief; a guess could dwarf its training.
    timed = (other for other in work.dependants if measured.speeds_like(other.kind, device))
    return max((chain_seconds(other, device, measured) for other in timed), default=0)
