"""What a workload sees of foldsweep. Loads with the standard library alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from hashlib import sha256
from importlib import import_module
from json import dumps
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

Kind = Literal["train", "transfer", "profile", "score", "search"]
State = Literal["pending", "running", "done", "failed", "blocked"]
Metrics = dict[str, float]
T = TypeVar("T")


class BadInput(ValueError):
    """A mistake in something the user supplied. Commands print the message and exit 2."""


class Unavailable(Exception):
    """Data or weights that cannot be had. Blocks only the cells that need them."""


def unknown(what: str, name: object, valid: Iterable[str]) -> BadInput:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return BadInput(f"unknown {what} '{name}'.{hint} Valid: {', '.join(names) or 'none'}.")


def fingerprint(value: Any) -> str:
    """A hash of JSON data that does not depend on the order of its keys."""
    return sha256(dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def load_object(reference: str) -> Any:
    """Import `module:name`. The folder of the sweep file is on the path, on workers too."""
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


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
    def name(self) -> str:
        """The id without its hash, and with the variant: what messages call the cell."""
        prefix = self.id.rpartition("-")[0]
        return f"{prefix}[{self.variant}]" if self.variant else prefix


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
