"""What the rest of a sweep will cost in time, money and disk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.contract import Unavailable
from orchestrator.planning.measurements import MOST_AT_ONCE, Measurements
from orchestrator.planning.plan import Plan, Task
from orchestrator.store.blobs import Blobs
from orchestrator.store.checkpoints import KEPT
from orchestrator.store.inputs import manifest_key


@dataclass(frozen=True)
class Estimate:
    """`device` and the times are None unless one sort of device has timed every workload."""

    cells: int
    timed_cells: int  # the others are scaled from other models of their workload
    device: str | None
    device_hours: float | None
    wall_hours: float | None
    cost: float | None
    disk_bytes: int


def estimate(plan: Plan, tasks: Sequence[Task], blobs: Blobs, devices: int, price: float | None) -> Estimate:
    """`price` is for one device-hour."""
    measured = Measurements.load(blobs)
    device, hours, wall = _best_known_device(tasks, measured), None, None
    if device:
        # An untimed transfer, profile or score cell is brief beside a training.
        timed = [task for task in tasks if measured.speeds_like(task.kind, device)]
        hours = sum(task.cost.work / measured.throughput(task.kind, device) for task in timed) / 3600
        longest = max(
            task.cost.work / max(measured.speeds_like(task.kind, device).values()) for task in timed
        )
        wall = max(hours / devices, longest / 3600)
    return Estimate(
        cells=len(tasks),
        timed_cells=sum(bool(measured.speeds(task.kind.model, device or "")) for task in tasks),
        device=device,
        device_hours=hours,
        wall_hours=wall,
        cost=hours * price if hours is not None and price is not None else None,
        disk_bytes=_disk_bytes(plan, tasks, blobs, devices),
    )


def _best_known_device(tasks: Sequence[Task], measured: Measurements) -> str | None:
    """Of those that have timed every workload, the one that has timed most of the models; of equals, the fastest."""
    kinds = Counter(task.kind for task in [task for task in tasks if task.cell.kind == "train"] or tasks)
    names = {name for kind in kinds for name in measured.speed.get(kind.workload, ())}

    def merit(name: str) -> tuple[int, float]:
        timed = sum(count for kind, count in kinds.items() if measured.speeds(kind.model, name))
        return timed, sum(measured.throughput(kind, name) for kind in kinds)

    complete = (name for name in sorted(names) if all(measured.speeds_like(kind, name) for kind in kinds))
    return max(complete, key=merit, default=None)


def _disk_bytes(plan: Plan, tasks: Sequence[Task], blobs: Blobs, devices: int) -> int:
    inputs: dict[str, int] = {}
    for task in {task.kind.data: task for task in tasks}.values():
        with suppress(Unavailable):
            inputs |= {each.key: each.size_bytes for each in task.inputs(plan.files).values()}
    running = sorted((task.cost.checkpoint_bytes for task in tasks), reverse=True)[: devices * MOST_AT_ONCE]
    missing = sum(size for key, size in inputs.items() if blobs.get(manifest_key(key)) is None)
    return missing + sum(task.cost.result_bytes for task in tasks) + (KEPT + 1) * sum(running)
