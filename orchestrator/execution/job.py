"""The plain data that passes between the driver, a device's runner and an attempt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from orchestrator.contract import Cell
from orchestrator.store.records import AttemptId, Ending, Record

STOP_SECONDS = 30  # how long a cell has to checkpoint once it is asked to stop
IN_CELL = "FOLDSWEEP_IN_CELL"  # set in the environment of every attempt
ENOUGH = "enough"  # in a search trial's attempt folder, this key tells it to end
UNSCORED = "a search trial is scored only on"  # starts the error of one that logged no validation score


def watched_metric(cell: Cell) -> str:
    """The curve by which a search trial is judged."""
    return f"val_{cell.primary_metric}"


@dataclass(frozen=True)
class Upstream:
    attempt: AttemptId
    artifacts: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """One attempt to be made."""

    cell: Cell
    store: str
    workload: str  # `module:name` of a Workload or a plain function
    generation: int = 0
    first_number: int = 1  # the attempt takes the first number from here on that is free
    driver: str = ""  # the token of the lease under which it runs
    identity: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)  # keys in the store, by name
    data: str | None = None  # a plain function's dataset: a path, or one inside the input "data"
    upstream: Upstream | None = None
    code: str = ""  # the hash of the workload's source
    code_folders: tuple[str, ...] = ()  # where the user's modules are, unless the input "code" holds them
    checkpoint_every: float | None = None
    stall_after: float | None = None
    threads: int = 1
    host_memory: int = 0  # bytes set aside; only a cell past them is ended when memory runs short


@dataclass(frozen=True)
class DeviceInfo:
    host: str
    label: str  # "cpu", "gpu0", ...
    name: str
    torch_device: str
    memory: int = 0  # bytes; 0 for a CPU, and for a GPU that cannot be asked


@dataclass(frozen=True)
class Usage:
    """What a running attempt has shown so far."""

    fraction: float | None = None
    step: int | None = None
    fraction_time: float = 0  # when it reported that fraction, on its own clock
    host_memory: int = 0  # peaks, in bytes
    gpu_memory: int = 0
    checkpoints: int = 0
    scores: tuple[float, ...] = ()  # a search trial's validation curve


@dataclass(frozen=True)
class Recorded:
    """A record is now in the store."""

    cell: str
    name: str
    record: Record


@dataclass(frozen=True)
class Ended:
    cell: str
    ending: Ending
    error: str = ""
    seconds: float = 0
    shared: bool = False
    usage: Usage = Usage()


@dataclass(frozen=True)
class News:
    """All that happened on a device since it was last asked."""

    recorded: list[Recorded]
    ended: list[Ended]
    usage: dict[str, Usage]
    foreign_memory: int = 0  # bytes of the GPU that other people's processes hold
    draining: bool = False  # its machine is about to go away
