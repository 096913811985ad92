"""One job of a sweep, and what it may do while it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

Kind = Literal["train", "transfer", "profile", "score", "search"]
State = Literal["pending", "running", "done", "failed", "blocked"]
Metrics = dict[str, float]
T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    """One job of a sweep.

    A `transfer` cell scores its `upstream` cell's model on `eval_dataset`. A `profile` cell has no
    dataset and a device to itself. A `score` cell adds `extra_metric` to its `upstream` cell. A
    `search` cell trains like a `train` cell, but must log and return validation scores only.
    """

    id: str = ""
    kind: Kind = "train"
    workload: str = ""
    model: str = ""
    architecture: str = ""  # what to build; differs from `model` where the user gave it a label
    family: str = ""
    variant: str = ""
    dataset: str = ""
    eval_dataset: str = ""
    fold: int = 0
    folds: int | None = None  # None: the workload's own single split
    seed: int = 0
    params: Mapping[str, Any] = field(default_factory=dict)
    primary_metric: str = ""
    extra_metric: str = ""
    upstream: str = ""

    @property
    def prefix(self) -> str:
        """The id without its hash."""
        return self.id.rpartition("-")[0]

    @property
    def name(self) -> str:
        """What messages call the cell."""
        return f"{self.prefix}[{self.variant}]" if self.variant else self.prefix


class Run(Protocol):
    """One attempt at a cell. Python, NumPy and torch are already seeded from the cell."""

    device: str  # "cpu" or "cuda"
    data: Path | None  # inputs["data"]; for a plain function, its dataset's path
    inputs: Mapping[str, Path]  # read-only folders, as named by `Workload.inputs`
    upstream: Path | None  # the artifacts of `cell.upstream`, read-only
    artifacts: Path  # kept with each checkpoint and with the result

    @property
    def stopping(self) -> bool:
        """True once the cell has been asked to stop. Cheap enough to read at every step."""

    def restore(self) -> Any:
        """The last checkpoint's state, on the CPU, or None. Also restores the random generators."""

    def checkpoint(self, state: Mapping[str, Any] | Callable[[], Mapping[str, Any]]) -> None:
        """Save `state` if a save is due. If the cell is stopping, save it and do not return.

        The state may hold tensors, arrays, numbers, text, None and containers of these. It is
        copied before this returns. A function is called only when a save is due.
        """

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        """Add a point to each curve. A `loss` or `*_loss` that is not finite fails the cell."""

    def progress(self, done: float, total: float) -> None:
        """Move the bar, count as a sign of life and measure speed. Cheap enough for every step."""

    def note(self, **facts: Any) -> None:
        """Keep JSON facts with this attempt and its result, such as the precision really used."""

    def settle(self, name: str, proposal: T) -> T:
        """The first value that any cell of this workload proposed for `name` in this store."""
