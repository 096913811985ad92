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
    """Times are None when some cell's workload has never been timed on `device`."""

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
    names = Counter(name for task in tasks for name in measured.speed.get(task.kind.model, ()))
    names = names or Counter(name for task in tasks for name in measured.speed.get(task.kind.workload, ()))
    device = max(names, key=names.__getitem__, default=None)
    hours = wall = None
    trainings = [task for task in tasks if task.cell.kind == "train"] or tasks
    if device and all(measured.speeds(task.kind.workload, device) for task in trainings):
        packed, alone = zip(*(_hours(task, measured, device) for task in tasks), strict=True)
        hours, wall = sum(packed), max(sum(packed) / devices, *alone)
    return Estimate(
        cells=len(tasks),
        timed_cells=sum(bool(measured.speeds(task.kind.model, device or "")) for task in tasks),
        device=device,
        device_hours=hours,
        wall_hours=wall,
        cost=hours * price if hours is not None and price is not None else None,
        disk_bytes=_disk_bytes(plan, tasks, blobs, devices),
    )


def _hours(task: Task, measured: Measurements, device: str) -> tuple[float, float]:
    """The device's time at the best crowd seen, and the cell's own at the best speed seen."""
    speeds = measured.speeds(task.kind.model, device) or measured.speeds(task.kind.workload, device)
    if not speeds:
        return 0, 0  # a transfer, profile or score cell, which is brief beside a training
    work = task.cost.work / 3600
    return work / max(crowd * speed for crowd, speed in speeds.items()), work / max(speeds.values())


def _disk_bytes(plan: Plan, tasks: Sequence[Task], blobs: Blobs, devices: int) -> int:
    inputs = {}
    for task in {task.kind.data: task for task in tasks}.values():
        with suppress(Unavailable):
            inputs |= {each.key: each.size_bytes for each in task.inputs(plan.files).values()}
    running = sorted((task.cost.checkpoint_bytes for task in tasks), reverse=True)[: devices * MOST_AT_ONCE]
    missing = sum(size for key, size in inputs.items() if blobs.get(manifest_key(key)) is None)
    return missing + sum(task.cost.result_bytes for task in tasks) + (KEPT + 1) * sum(running)
