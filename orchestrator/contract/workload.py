"""What a workload declares, and what it is given while a sweep is planned."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from orchestrator.contract.cell import Cell, Metrics, Run


class Files(Protocol):
    """How a workload reaches the user's files while the sweep is planned."""

    cache: Path  # a folder on this machine for things that can be made again

    def locate(self, place: str) -> Path:
        """A local path for `place`: relative to the sweep file, under `~`, or `s3://` (fetched).

        Raises BadInput if there is nothing there.
        """

    def digests(self, paths: Sequence[Path]) -> list[str]:
        """A hash of each file's content. A file that has not changed is not read again."""


@dataclass(frozen=True)
class DatasetSpec:
    """An entry of `datasets:`. `path` is None for a name that has none."""

    name: str
    path: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """A dataset recognised by its content. Subclass it to carry more to `Workload.inputs`."""

    spec: DatasetSpec
    content: str  # changes whenever results could, and never with the path
    size: int = 1  # samples


class Builder(Protocol):
    """What `Input.build` may ask for."""

    def need(self, other: Input) -> Path:
        """The folder of another input, built first if need be."""

    def progress(self, done: int, total: int) -> None: ...


@dataclass(frozen=True)
class Input:
    """A folder that cells read. The driver builds it once per store, before any cell starts.

    `build` fills an empty folder. BadInput from it ends the run; Unavailable blocks its cells.
    """

    key: str  # names the content: letters, digits, '-', '_' and '.'
    label: str
    build: Callable[[Path, Builder], None]
    size_bytes: int = 0  # an estimate, for `plan`


@dataclass(frozen=True)
class Model:
    """A name from `models:`, checked."""

    name: str
    family: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)  # replace the workload's


@dataclass(frozen=True)
class Cost:
    """A guess that orders the queue and sizes the disk until real cells have been measured."""

    work: float = 1.0  # floating-point operations, or any unit proportional to time
    result_bytes: int = 0
    checkpoint_bytes: int = 0


class Workload:
    """Says what a plain `train(cell, run)` function cannot. Only `train` must be written.

    The module that declares it should import nothing heavy: `plan` and `status` load it.
    """

    version = 1  # raise it when the same parameters would give other results
    params: type | None = None  # a dataclass of typed defaults; its __post_init__ may raise ValueError
    folds: int | None = None  # used when the grid gives none
    primary_metric = ""
    metrics: Sequence[str] = ()  # valid primary metrics; empty: any
    lower_is_better: Sequence[str] = ()
    selects_by_primary_metric = False  # True: the primary metric changes the result
    transfer_params: Sequence[str] = ()  # parameters that only `transfer` reads, so they retrain nothing
    extra_metrics: Sequence[str] = ()  # what `score` knows, besides `module:function`
    preload: Sequence[str] = ()  # modules imported once per device; they must not touch CUDA
    report: str | None = None  # `module:function` that gives this workload's report sections

    def models(self) -> Sequence[str]:
        """What `models: all` means."""
        return ()

    def model(self, name: str, files: Files) -> Model:
        """Check a name from `models:`. Raises BadInput."""
        return Model(name)

    def dataset(self, spec: DatasetSpec, files: Files) -> Dataset | None:
        """Recognise a dataset without decoding it. Raises BadInput or Unavailable.

        None leaves it to foldsweep, which hashes every file and hands the path to `run.data`.
        """
        return None

    def file_digests(self, model: str, params: Mapping[str, Any], files: Files) -> Mapping[str, str | None]:
        """For each parameter that names files, what to hash in place of its path. None: as its default."""
        return {}

    def inputs(self, cell: Cell, datasets: Mapping[str, Dataset], files: Files) -> Mapping[str, Input]:
        """What `run.inputs` must hold for this cell. Must be quick: the work belongs in `build`."""
        return {}

    def cost(self, cell: Cell, datasets: Mapping[str, Dataset]) -> Cost:
        return Cost()

    def train(self, cell: Cell, run: Run) -> Metrics:
        """Run a `train` or `search` cell."""
        raise NotImplementedError

    def transfer(self, cell: Cell, run: Run) -> Metrics:
        raise NotImplementedError

    def profile(self, cell: Cell, run: Run) -> Metrics:
        raise NotImplementedError

    def score(self, cell: Cell, run: Run) -> Metrics:
        raise NotImplementedError
