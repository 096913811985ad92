"""Decides which waiting cells start on which devices."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice

from orchestrator.planning.measurements import Kind, Measurements
from orchestrator.scheduling import triage
from orchestrator.scheduling.board import Device, Work
from orchestrator.scheduling.needs import Need, Room, could_ever_fit
from orchestrator.scheduling.timing import chain_seconds, finish_seconds, soonest_end

LOOK_AHEAD = 200  # waiting cells considered at a time, which keeps the cost per cell flat
ENDGAME_CELLS_PER_GPU = 32  # with fewer waiting, a cell's place may decide when the sweep ends
COMPARED = 8  # GPUs, for one cell in the endgame


class Round:
    """One pass over the cells that wait for one sort of device, in their order.

    `kept` are the devices that this round has left to empty; `avoided` are those of the other sort's round.
    """

    def __init__(
        self,
        waiting: Sequence[Work],
        devices: Sequence[Device],
        avoided: Collection[Device],
        measured: Measurements,
    ) -> None:
        self._waiting, self._devices, self._avoided, self._measured = waiting, devices, avoided, measured
        self._room = Room(measured)
        self._free = [
            device for device in devices if device not in avoided and not self._room.is_full(device)
        ]
        self._finish: dict[Device, float] = {}
        self.kept: list[Device] = []

    def placements(self) -> Iterator[tuple[Work, Device]]:
        """The caller must put each cell on its device before it asks for the next."""
        no_room: set[Need] = set()
        better_waiting: set[tuple[Kind, float]] = set()
        for work in self._candidates():
            if (like := (work.kind, work.left * work.amount)) in better_waiting:
                continue
            need = Need.of(work, self._measured)
            if need in no_room and not work.failed_on:
                continue
            possible = self._possible(work, need)
            fitting = [
                device for device in self._free if device in possible and self._room.fits(need, device)
            ]
            if not fitting:
                if not work.failed_on:
                    no_room.add(need)
                self._keep_room(need, possible)
            elif device := self._best(work, need, fitting, possible):
                yield work, device
                self._room.forget(device)
                self._finish.pop(device, None)
                self._free = [other for other in self._free if not self._room.is_full(other)]
            else:
                better_waiting.add(like)

    def _candidates(self) -> Iterator[Work]:
        front = list(islice(self._waiting, LOOK_AHEAD))
        for work in front:
            if not self._free:
                return
            yield work
        # A small GPU must not stand idle behind a long run of cells that only a large one can hold.
        for device in [
            device for device in self._free if not device.running and not triage.is_suspect(device)
        ]:
            suiting = (work for work in self._waiting if self._suits(work, device))
            if not device.running and (found := next(suiting, None)) and found not in front:
                yield found

    def _suits(self, work: Work, device: Device) -> bool:
        return could_ever_fit(work, device) and self._measured.gpu_peak(work.kind) <= (
            device.memory or math.inf
        )

    def _possible(self, work: Work, need: Need) -> dict[Device, None]:
        """Where it may run, now or later. Each preference gives way if it would leave no device."""
        possible = [device for device in self._devices if could_ever_fit(work, device)]
        wanted = min(need.gpu_seen, max((device.memory for device in possible), default=0))
        possible = [device for device in possible if device.memory >= wanted or not device.memory]
        possible = [device for device in possible if not triage.is_suspect(device)] or possible
        return dict.fromkeys([device for device in possible if device.id not in work.failed_on] or possible)

    def _keep_room(self, need: Need, possible: Collection[Device]) -> None:
        """Smaller cells would take each gap as it opened, so the first that cannot start keeps a device."""
        if self.kept:
            return
        # Emptying a GPU is no use while other programs hold the room.
        if worthwhile := [d for d in possible if d not in self._avoided and need.fits_alone(d)]:
            device = min(worthwhile, key=self._finish_of)
            self.kept = (
                [device] if self._room.has_host_memory(need, device.host) else list(device.host.devices)
            )
            self._free = [other for other in self._free if other not in self.kept]

    def _best(
        self, work: Work, need: Need, fitting: list[Device], possible: Collection[Device]
    ) -> Device | None:
        """None if the cell had better wait."""

        def emptiest(device: Device) -> tuple[float, float, float]:
            speed = self._measured.speed_at(work.kind, device.name, 1)
            # Large GPUs are left for large cells, which an unmeasured one may be.
            size = -device.usable_memory if need.gpu_guess is None else device.memory
            return self._room.load(device), -speed, size

        best = min(fitting, key=emptiest)
        if not (work.on_gpu and best.running) or len(possible) == 1 or self._horizon == math.inf:
            return best
        finishes = {d: self._finish_with(work, d) for d in sorted(fitting, key=self._finish_of)[:COMPARED]}
        best = min(finishes, key=finishes.__getitem__)
        if finishes[best] <= self._horizon:
            return best
        # Joining would slow the cells that end the sweep. Wait, if another GPU will be done sooner.
        alone = {name: chain_seconds(work, name, self._measured) for name in {d.name for d in possible}}
        after = min(self._finish_of(device) + alone[device.name] for device in possible)
        return best if finishes[best] <= after else None

    def _finish_with(self, work: Work, device: Device) -> float:
        return finish_seconds([work, *device.works], device.name, self._measured)

    def _finish_of(self, device: Device) -> float:
        if device not in self._finish:
            self._finish[device] = finish_seconds(device.works, device.name, self._measured)
        return self._finish[device]

    @cached_property
    def _horizon(self) -> float:
        """The soonest that the sweep could end."""
        if len(self._waiting) > ENDGAME_CELLS_PER_GPU * len(self._devices):
            return math.inf
        works = [*self._waiting, *(work for device in self._devices for work in device.works)]
        return soonest_end(works, self._devices[0].name, len(self._devices), self._measured, hopeful=True)
