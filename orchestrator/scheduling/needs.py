"""What a cell needs of a device and its machine, and whether they have it."""

from __future__ import annotations

from dataclasses import dataclass

from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import GPU_HEADROOM, Device, Host, Work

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
    """What is taken of each device and machine. `forget` a device whenever its cells change."""

    def __init__(self, measured: Measurements) -> None:
        self._measured = measured
        self._devices: dict[Device, tuple[float, float]] = {}
        self._hosts: dict[Host, tuple[int, int]] = {}

    def forget(self, device: Device) -> None:
        self._devices.pop(device, None)
        self._hosts.pop(device.host, None)

    def load(self, device: Device) -> float:
        """1 when one more cell would not raise the device's throughput."""
        return self._of_device(device)[0]

    def is_full(self, device: Device) -> bool:
        # An idle GPU always gets a cell, however few cores its machine has.
        return bool(device.running) and (
            self.load(device) > 0.999 or self._of_host(device.host)[0] >= device.host.cores
        )

    def has_host_memory(self, need: Need, host: Host) -> bool:
        return self._of_host(host)[1] + need.on_host(host) <= host.memory

    def fits(self, need: Need, device: Device) -> bool:
        """`device` is not full."""
        if not self.has_host_memory(need, device.host):
            return False
        if not device.running:
            return need.fits_alone(device)
        return (
            not need.exclusive
            and self._of_host(device.host)[0] + need.cores <= device.host.cores
            and self._of_device(device)[1] + need.on_gpu(device) <= device.usable_memory
        )

    def _of_device(self, device: Device) -> tuple[float, float]:
        if device not in self._devices:
            load = memory = 0.0
            for running in device.running.values():
                work = running.work
                if device.is_gpu:
                    load += 1 / self._measured.best_crowd(work.kind, device.name)
                    memory += max(Need.of(work, self._measured).on_gpu(device), running.usage.gpu_memory)
                else:
                    load += work.cores / device.host.cores
                load += work.exclusive
            self._devices[device] = load, memory
        return self._devices[device]

    def _of_host(self, host: Host) -> tuple[int, int]:
        if host not in self._hosts:
            cells = host.running
            held = (max(Need.of(r.work, self._measured).on_host(host), r.usage.host_memory) for r in cells)
            self._hosts[host] = sum(running.work.cores for running in cells), sum(held)
        return self._hosts[host]
