"""The plain data that scheduling decides over: work to do, and devices to do it on."""

from __future__ import annotations

from dataclasses import dataclass, field

from orchestrator.contract import Cell
from orchestrator.execution.job import Usage
from orchestrator.planning.measurements import Kind

GPU_HEADROOM = 0.05  # of each GPU is never handed out


@dataclass(eq=False)
class Work:
    """A cell that is not done yet."""

    cell: Cell
    kind: Kind
    amount: float  # `Cost.work`
    on_gpu: bool
    cores: int = 1
    exclusive: bool = False
    given_host_memory: int | None = None
    given_gpu_memory: int | None = None
    failed_before: bool = False  # in an earlier run; such cells go last, so that they cannot hold others back
    started_before: bool = False

    left: float = 1  # the fraction still to do
    least_host_memory: int = 0  # raised by running out
    least_gpu_memory: int = 0  # raised by running out with a GPU to itself
    more_gpu_memory: int = 0  # set aside since it ran out in company
    errors: int = 0
    interruptions: int = 0  # in a row, with no checkpoint between them
    failed_on: set[str] = field(default_factory=set)
    last_problem: str = ""
    dependants: list[Work] = field(default_factory=list)


@dataclass(eq=False)
class Host:
    name: str
    cores: int
    memory: int
    devices: list[Device] = field(default_factory=list)

    @property
    def running(self) -> list[Running]:
        return [running for device in self.devices for running in device.running.values()]


@dataclass(eq=False)
class Device:
    id: str
    host: Host
    is_gpu: bool
    name: str
    memory: int = 0  # 0: a CPU, or a GPU whose size is not known
    foreign_memory: int = 0
    running: dict[str, Running] = field(default_factory=dict)
    draining: bool = False
    retired: bool = False
    failure_streak: dict[Work, float] = field(default_factory=dict)  # since its last success, and when

    @property
    def works(self) -> list[Work]:
        return [running.work for running in self.running.values()]

    @property
    def usable_memory(self) -> float:
        return self.memory * (1 - GPU_HEADROOM) - self.foreign_memory if self.memory else float("inf")


@dataclass(eq=False)
class Running:
    work: Work
    device: Device
    started: float
    usage: Usage = field(default_factory=Usage)
    had_host_company: bool = False
    window: Usage | None = None  # where the present speed sample began
    sampled: bool = False
    crowd_seconds: float = 0  # the number of cells on the device, summed over time
    counted_until: float = 0
