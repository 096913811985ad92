"""What a cell needs of a device and its machine, and whether they have it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import GPU_HEADROOM, Device, Host, Running, Work

UNMEASURED_HOST_MEMORY = 2 * 2**30
LEAST_HOST_MEMORY = 2**25
SQUEEZED = 0.85  # a measured peak includes cached memory, so a cell may manage with this share of it
LEAST_FREE_GPU = 0.1  # no cell starts on a GPU of which other programs leave less


@dataclass(frozen=True)
class Need:
    """A guess is capped by what there is; a stated or proven need is not. None: never measured."""

    host_guess: int | None
    host_least: int
    gpu_guess: int | None
    gpu_least: int
    gpu_seen: float  # what cells of exactly this kind have shown that they take
    cores: int
    exclusive: bool

    @staticmethod
    def of(work: Work, measured: Measurements) -> Need:
        host, gpu = measured.expected_memory(work.kind, work.on_gpu) or (None, None)
        return Need(
            host_guess=work.given_host_memory or host,
            host_least=max(work.given_host_memory or 0, work.least_host_memory, LEAST_HOST_MEMORY),
            gpu_guess=max(work.given_gpu_memory or gpu or 0, work.more_gpu_memory) or gpu,
            gpu_least=max(work.given_gpu_memory or 0, work.least_gpu_memory),
            gpu_seen=0 if work.given_gpu_memory else SQUEEZED * measured.gpu_peak(work.kind),
            cores=work.cores,
            exclusive=work.exclusive,
        )

    def on_host(self, host: Host) -> int:
        unmeasured = min(UNMEASURED_HOST_MEMORY, host.memory * self.cores // host.cores)
        return max(
            min(unmeasured if self.host_guess is None else self.host_guess, host.memory), self.host_least
        )

    def on_gpu(self, device: Device) -> float:
        if not device.memory:
            return 0
        return max(device.usable_memory / 2 if self.gpu_guess is None else self.gpu_guess, self.gpu_least)

    def fits_alone(self, device: Device) -> bool:
        """Beside what other programs hold of it just now."""
        seen = (
            self.gpu_seen if self.gpu_seen <= device.memory else 0
        )  # with no larger GPU, it may as well try
        least = max(self.gpu_least, seen, LEAST_FREE_GPU * device.memory)
        return not device.memory or least <= device.memory - device.foreign_memory


def could_ever_fit(work: Work, device: Device) -> bool:
    """Were it alone there. A stated need waits for other programs to leave; one that they caused does not."""
    if max(work.given_host_memory or 0, work.least_host_memory) > device.host.memory:
        return False
    # Cells that are starting up count as other programs, so only an idle GPU's reading is believed.
    free = device.memory - (0 if device.running else device.foreign_memory)
    stated = work.given_gpu_memory or 0
    return not device.memory or (
        stated <= device.memory * (1 - GPU_HEADROOM) and work.least_gpu_memory <= free
    )


class Room:
    """What is taken of each device and machine, as it is now. `forget` a device whenever its cells change."""

    def __init__(self, measured: Measurements) -> None:
        self._measured = measured
        self._crowd = cache(measured.best_crowd)
        self._loads: dict[Device, float] = {}
        self._cores: dict[Host, int] = {}
        self._memory: dict[Device | Host, float] = {}

    def forget(self, device: Device) -> None:
        self._loads.pop(device, None)
        self._cores.pop(device.host, None)
        self._memory.pop(device, None)
        self._memory.pop(device.host, None)

    def load(self, device: Device) -> float:
        """1 when one more cell would not raise the device's throughput."""
        if device not in self._loads:
            self._loads[device] = sum(self._share(work, device) for work in device.works)
        return self._loads[device]

    def is_full(self, device: Device) -> bool:
        # An idle GPU always gets a cell, however few cores its machine has.
        return bool(device.running) and (self.load(device) > 0.999 or self._free_cores(device.host) <= 0)

    def has_host_memory(self, need: Need, host: Host) -> bool:
        if host not in self._memory:
            self._memory[host] = sum(
                max(self._need(r).on_host(host), r.usage.host_memory) for r in host.running
            )
        return self._memory[host] + need.on_host(host) <= host.memory

    def fits(self, need: Need, device: Device) -> bool:
        """`device` is not full."""
        if not device.running:
            return need.fits_alone(device) and self.has_host_memory(need, device.host)
        return (
            not need.exclusive
            and need.cores <= self._free_cores(device.host)
            and self._gpu_memory(device) + need.on_gpu(device) <= device.usable_memory
            and self.has_host_memory(need, device.host)
        )

    def _share(self, work: Work, device: Device) -> float:
        if work.exclusive:
            return 1
        return 1 / self._crowd(work.kind, device.name) if device.is_gpu else work.cores / device.host.cores

    def _free_cores(self, host: Host) -> int:
        if host not in self._cores:
            self._cores[host] = host.cores - sum(running.work.cores for running in host.running)
        return self._cores[host]

    def _gpu_memory(self, device: Device) -> float:
        if device not in self._memory:
            cells = device.running.values()
            self._memory[device] = sum(max(self._need(r).on_gpu(device), r.usage.gpu_memory) for r in cells)
        return self._memory[device]

    def _need(self, running: Running) -> Need:
        return Need.of(running.work, self._measured)
