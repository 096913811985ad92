"""Looks across failures: many cells that fail alike, and a GPU that fails everything."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.contract import Cell
from orchestrator.scheduling.board import Device, Running, Work

ALIKE = 5
ALIKE_VARIANTS = 10  # more, since the first few values of an axis may well be the bad ones
STREAK = 3
Scope = tuple[str, ...]


def scopes(cell: Cell) -> tuple[Scope, Scope, Scope]:
    """A model in all its variants; one variant on all datasets; and on one."""
    model = (cell.workload, cell.kind, cell.extra_metric, cell.model)
    return model, (*model, cell.variant), (*model, cell.variant, cell.eval_dataset)


@dataclass
class _Pattern:
    cells: set[str] = field(default_factory=set)
    datasets: set[str] = field(default_factory=set)
    variants: set[str] = field(default_factory=set)
    gpus: set[str] = field(default_factory=set)


class AlikeFailures:
    def __init__(self, works: Sequence[Work]) -> None:
        self._works = works
        self._succeeded: set[Scope] = set()
        self._held: set[Scope] = set()
        self._patterns: defaultdict[tuple[Scope, str], _Pattern] = defaultdict(_Pattern)

    def note_success(self, cell: Cell) -> list[Work]:
        """The cells that need be held back no longer."""
        self._succeeded.update(scopes(cell))
        lifted = [scope for scope in scopes(cell) if scope in self._held]
        self._held.difference_update(lifted)
        members = self._members[lifted[0]] if lifted else ()
        return [work for work in members if self._held.isdisjoint(scopes(work.cell))]

    def note_failure(self, work: Work, may_be_one_gpu: bool) -> tuple[int, Sequence[Work]]:
        """How many have failed alike and the cells to hold back, if none like them has ever succeeded."""
        cell, signature = work.cell, re.sub(r"0x[0-9a-f]+|\d+", "#", work.last_problem)
        model, variant, dataset = (self._patterns[scope, signature] for scope in scopes(cell))
        for pattern in (model, variant, dataset):
            pattern.cells.add(cell.id)
            pattern.datasets.add(cell.eval_dataset)
            pattern.variants.add(cell.variant)
            pattern.gpus |= work.failed_on
        enough = (
            len(model.variants) >= ALIKE_VARIANTS,
            len(variant.cells) >= ALIKE and len(variant.datasets) > 1,
            len(dataset.cells) >= ALIKE,
        )
        for scope, pattern, is_enough in zip(scopes(cell), (model, variant, dataset), enough, strict=True):
            if scope in self._held:
                break
            if is_enough and scope not in self._succeeded and not (may_be_one_gpu and len(pattern.gpus) == 1):
                self._held.add(scope)
                return len(pattern.cells), self._members[scope]
        return 0, ()

    @cached_property
    def _members(self) -> dict[Scope, list[Work]]:
        members = defaultdict(list)
        for work in self._works:
            for scope in scopes(work.cell):
                members[scope].append(work)
        return members


def is_suspect(device: Device) -> bool:
    """A suspect GPU rests until one of its failed cells has shown elsewhere whose fault it was."""
    return len(set(device.failure_streak.values())) >= STREAK


def note_error(running: Running, others: Sequence[Device], now: float) -> None:
    work, device = running.work, running.device
    work.failed_on.add(device.id)
    for other in others:
        other.failure_streak.pop(work, None)  # it fails anywhere, so it says nothing about a GPU
    if len(work.failed_on) == 1 and work not in device.failure_streak:
        # Cells that ran side by side count as one, since a passing trouble may have hit them all.
        last = max(device.failure_streak.values(), default=running.started)
        device.failure_streak[work] = now if running.started >= last else last


def convicted_by(work: Work, device: Device, gpus: Sequence[Device]) -> list[Device]:
    """The GPUs that this cell, by finishing on `device`, has shown to be broken."""
    device.failure_streak.clear()
    return [other for other in gpus if work in other.failure_streak and is_suspect(other)]
