"""Looks across failures: many cells that fail alike, and a GPU that fails everything."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from orchestrator.contract import Cell
from orchestrator.scheduling.board import Device, Work

ALIKE = 5
STREAK = 3
Scope = tuple[str, ...]


def scopes(cell: Cell) -> tuple[Scope, Scope]:
    """A model on one dataset, and on all of them."""
    model = (cell.workload, cell.kind, cell.model, cell.variant, cell.extra_metric)
    return (*model, cell.eval_dataset), model


class AlikeFailures:
    def __init__(self) -> None:
        self._succeeded: set[Scope] = set()
        self._failed: defaultdict[tuple[Scope, str], list[Cell]] = defaultdict(list)

    def note_success(self, cell: Cell) -> None:
        self._succeeded.update(scopes(cell))

    def note_failure(self, cell: Cell, error: str) -> Scope | None:
        """The cells to hold back, if this failure makes a pattern of some that have never succeeded."""
        signature = re.sub(r"\d+", "#", error)
        narrow, wide = scopes(cell)
        for scope in (narrow, wide):
            self._failed[scope, signature].append(cell)
        across = self._failed[wide, signature]
        if wide not in self._succeeded and len(across) >= ALIKE and len({c.eval_dataset for c in across}) > 1:
            return wide
        return (
            narrow
            if narrow not in self._succeeded and len(self._failed[narrow, signature]) >= ALIKE
            else None
        )


def is_suspect(device: Device) -> bool:
    return len(device.failure_streak) >= STREAK


def trusted(devices: Sequence[Device]) -> list[Device]:
    """A suspect GPU rests until one of its failed cells has shown elsewhere whose fault it was."""
    usable = [device for device in devices if not (device.retired or device.draining)]
    return [device for device in usable if not is_suspect(device)] or usable


def note_error(work: Work, device: Device, devices: Sequence[Device]) -> None:
    if device.is_gpu:
        work.failed_on.add(device.id)
        seen_elsewhere = [other for other in devices if other is not device and work in other.failure_streak]
        for other in seen_elsewhere:
            other.failure_streak.remove(work)  # it fails anywhere, so it says nothing about a GPU
        if len(work.failed_on) == 1 and work not in device.failure_streak:
            device.failure_streak.append(work)


def convicted_by(work: Work, device: Device, devices: Sequence[Device]) -> list[Device]:
    """The GPUs that this cell, by finishing on `device`, has shown to be broken."""
    device.failure_streak.clear()
    return [
        other for other in devices if not other.retired and is_suspect(other) and work in other.failure_streak
    ]
