"""What reports and commands can read of a sweep's cells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from orchestrator.contract.cell import Cell, Metrics, State
from orchestrator.contract.workload import Files


@dataclass(frozen=True)
class Point:
    """One call of `run.log`."""

    step: int
    time: float  # seconds since 1970
    metrics: Metrics


@dataclass(frozen=True)
class Attempt:
    """Where and how one try at a cell ran."""

    number: int
    started: float
    ended: float | None = None  # None: still running, or its machine was lost
    ending: str = ""  # done, stopped, error, gpu_memory, host_memory, ...
    host: str = ""
    device: str = ""  # "cpu", "gpu0", ...
    device_name: str = ""
    shared: bool = False  # other cells ran on the device meanwhile
    code: str = ""  # a hash of the workload's source
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)


class Stored(Protocol):
    """The bulkier parts of a cell's record, read on demand."""

    def curves(self) -> Sequence[Point]: ...

    def attempts(self) -> Sequence[Attempt]: ...

    def artifact(self, name: str) -> Path | None:
        """A local copy of one file of the result, or None if it has no such file."""

    def input(self, name: str) -> Path | None:
        """A local copy of a folder that the cell read, or None if the store no longer has it."""


@dataclass(frozen=True)
class Outcome:
    """A cell as the store has it now."""

    cell: Cell
    state: State
    stored: Stored
    metrics: Metrics = field(default_factory=dict)  # the final ones, extra metrics included
    notes: Mapping[str, Any] = field(default_factory=dict)  # of the attempt that finished
    attempts: int = 0
    error: str | None = None


class Host(Protocol):
    """What a command added by entry point finds in `typer.Context.obj`."""

    def files(self) -> Files:
        """Paths are relative to the current folder."""

    def outcomes(self, sweep: Path, select: str = "") -> Sequence[Outcome]:
        """A sweep's cells. `select` is a cell's id or name, or `model=unet,fold=3`."""

    def run(self, sweep: Path) -> int:
        """Do what `foldsweep run` does, and give its exit status."""
