"""The cells that are not done: which wait for a device, in what order, and which were given up."""

from __future__ import annotations

from bisect import insort_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.contract import Cell
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Work
from orchestrator.scheduling.timing import chain_seconds

Fate = Literal["failed", "held", "blocked"]
SORTED_FOR_EACH = 64  # kinds; beyond these, the order is renewed ever more rarely


@dataclass(frozen=True)
class Verdict:
    """What became of a cell. A `notice` is about the sweep, and `cell` is then only an example."""

    what: Literal["done", "again", "notice"] | Fate
    cell: Cell
    message: str = ""


class Backlog:
    def __init__(self, works: Sequence[Work], measured: Measurements) -> None:
        self.unfinished = {work.cell.id: work for work in works}
        self.waiting: dict[bool, list[Work]] = {False: [], True: []}  # by `on_gpu`, in order of starting
        self.dropped: dict[Work, Fate] = {}
        self._measured = measured
        self._positions = {work: position for position, work in enumerate(works)}
        self._ranks: dict[Work, tuple[bool, bool, float]] = {}
        self._device_names: Mapping[bool, str] = {}
        self._sorted_with = -1
        self._unready: set[Work] = set()
        for work in works:
            if upstream := self.unfinished.get(work.cell.upstream):
                upstream.dependants.append(work)
                self._unready.add(work)
            else:
                self.waiting[work.on_gpu].append(work)
                self._ranks[work] = (False, False, self._positions[work])

    def sort(self, device_names: Mapping[bool, str]) -> None:
        """Sort again if more kinds have been timed, or there is another sort of device."""
        known = len(self._measured.speed)
        grown = known > self._sorted_with * (1.5 if known > SORTED_FOR_EACH else 1)
        if not grown and device_names.keys() <= self._device_names.keys():
            return
        self._sorted_with, self._device_names = known, {**self._device_names, **device_names}
        for on_gpu, waiting in self.waiting.items():
            self._ranks.update((work, self._rank(work)) for work in waiting)
            waiting.sort(key=self._ranks.__getitem__)
            # Until a model has been timed, nothing says that it is not the longest. So one cell of it leads.
            started = set(self.unfinished.values()).difference(waiting, self._unready)
            met = {work.kind.model for work in started}
            for work in waiting:
                if work.kind.model not in met and work.cell.kind != "search":
                    met.add(work.kind.model)
                    if not self._measured.speeds(work.kind.model, self._device_names.get(on_gpu, "")):
                        self._ranks[work] = (work.failed_before, False, self._ranks[work][2])
            waiting.sort(key=self._ranks.__getitem__)

    def enqueue(self, work: Work) -> None:
        # A cell to be tried again keeps its place, so that its verdict comes soon.
        if work not in self._ranks:
            self._ranks[work] = self._rank(work)
        insort_left(self.waiting[work.on_gpu], work, key=self._ranks.__getitem__)

    def finish(self, work: Work) -> None:
        del self.unfinished[work.cell.id]
        for dependant in work.dependants:
            self._unready.discard(dependant)
            if dependant not in self.dropped:
                self.enqueue(dependant)

    def withdraw(self, work: Work, fate: Fate, reason: str) -> Iterator[Verdict]:
        """Give up a cell that is not running, and those that need it."""
        if work not in self._unready:
            self.waiting[work.on_gpu].remove(work)
        return self.drop(work, fate, reason)

    def drop(self, work: Work, fate: Fate, reason: str) -> Iterator[Verdict]:
        """`withdraw` for a cell that is in no queue."""
        self.dropped[work] = fate
        if self.unfinished.pop(work.cell.id, None):
            yield Verdict(fate, work.cell, reason)
        for dependant in work.dependants:
            yield from self.drop(dependant, "blocked", f"it needs {work.cell.name}")

    def revive(self, work: Work, reason: str = "") -> Iterator[Verdict]:
        del self.dropped[work]
        self.unfinished[work.cell.id] = work
        if work not in self._unready:
            self.enqueue(work)
        yield Verdict("again", work.cell, reason)
        for dependant in work.dependants:
            yield from self.revive(dependant)

    def _rank(self, work: Work) -> tuple[bool, bool, float]:
        if work.cell.kind == "search":  # a trial cannot be stopped until those before it have been judged
            return work.failed_before, True, self._positions[work]
        device = self._device_names.get(work.on_gpu, "")
        # An exclusive cell leads because a device is cheapest to empty before it has been filled.
        return work.failed_before, not work.exclusive, -chain_seconds(work, device, self._measured)
