"""A sweep as the user describes it, in a file or in Python."""

# ruff: noqa: RUF012 (pydantic copies defaults)

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PrivateAttr

from orchestrator.contract import Workload
from orchestrator.planning.section import Section
from orchestrator.planning.space import Search

MOST_CELLS = 100_000


def is_axis(value: Any) -> bool:
    """Whether it is what `tune.grid_search` gives."""
    return isinstance(value, Mapping) and set(value) == {"grid_search"}


def _listed(value: Any) -> Any:
    """One name stands for a list of one, and `tune.grid_search([...])` for its values."""
    if is_axis(value):
        value = value["grid_search"]
    if isinstance(value, list | tuple | range):
        if len(value) > MOST_CELLS:
            raise ValueError(f"a sweep may have at most {MOST_CELLS:,} cells")
        return list(value)
    return [value]


def _seeds(value: Any) -> Any:
    return _listed(range(value) if type(value) is int else value)


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


def _store(place: str) -> str:
    scheme, found, rest = place.partition("://")
    if found and (scheme.lower() != "s3" or not rest.strip("/")):
        raise ValueError("a store is a folder or s3://bucket/prefix")
    return f"s3://{rest}" if found else place


def _server(address: str) -> str:
    if "://" not in address and address != "databricks":
        raise ValueError("give MLflow's whole address, such as http://host:5000")
    return address


def _reference(value: Any) -> Any:
    """A function or a Workload is named by where it can be imported from, as workers must."""
    if not (callable(value) or isinstance(value, Workload)):
        return value
    module = inspect.getmodule(type(value) if isinstance(value, Workload) else value)
    name = next((name for name, held in vars(module).items() if held is value), None) if module else None
    file = getattr(module, "__file__", None)
    if module is None or file is None or name is None:
        raise ValueError(
            "workers must import it, so define it at the top level of a .py file "
            "(in a notebook, write that file with %%writefile)"
        )
    return f"{Path(file).stem if module.__name__ == '__main__' else module.__name__}:{name}"


Name = Annotated[str, Field(min_length=1)]
Place = Annotated[Name, BeforeValidator(_text)]
Reference = Annotated[Name, BeforeValidator(_reference)]
Names = Annotated[list[Name], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Axis = Annotated[list[Any], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=Any)]
Seed = Annotated[int, Field(ge=0, strict=True)]


class DatasetEntry(Section):
    """Other keys, such as `layout` and `groups`, go to the workload."""

    model_config = ConfigDict(extra="allow")
    path: Place | None = None
    """A folder, a zip or s3://."""


class ModelEntry(Section):
    model: Reference
    """A model of the workload, or `module:function`."""
    name: Name | None = None
    """What tables call it."""
    family: Name | None = None
    params: dict[str, Any] = {}
    """For this model alone."""


class Override(Section):
    """Parameters for the cells that match every selector given."""

    model: Name | None = None
    dataset: Name | None = None
    fold: int | None = None
    params: dict[str, Any]


class Resources(Section):
    cpus: int = Field(default=1, ge=1)
    """Threads for each cell."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    memory_gb: float | None = Field(default=None, gt=0)
    """Host memory for each cell. Left out, it is measured."""
    gpu_memory_gb: float | None = Field(default=None, gt=0)
    """Left out, it is measured."""


def _dataset_entry(value: Any) -> Any:
    return value if isinstance(value, Mapping | DatasetEntry) else {"path": value}


def _model_entries(value: Any) -> Any:
    return [each if isinstance(each, Mapping | ModelEntry) else {"model": each} for each in _listed(value)]


class Grid(Section):
    workload: Reference
    """gan, ugi, or `module:function` beside the sweep file."""
    models: Annotated[
        list[ModelEntry],
        Field(min_length=1),
        BeforeValidator(_model_entries, json_schema_input_type=list[str | ModelEntry] | str),
    ]
    """Names, or `all`."""
    datasets: Annotated[Names, Field(min_length=1)]
    folds: Annotated[int, Field(ge=1, le=MOST_CELLS)] | None = None
    """Left out: the workload's own protocol."""
    seeds: Annotated[
        list[Seed], Field(min_length=1), BeforeValidator(_seeds, json_schema_input_type=list[int] | int)
    ] = [0]
    """A list names them; 3 means 0, 1 and 2."""
    params: dict[str, Any] = {}
    vary: dict[str, Axis] = {}
    """Further axes of the grid: a list of values for each parameter."""
    overrides: list[Override] = []
    transfer: dict[Name, Names] = {}
    """Score the models trained on each key on these other datasets."""
    profile: bool = False
    """Also measure each model's size, FLOPs, memory and latency."""
    resources: Resources = Resources()
    primary_metric: Name | None = None
    """Picks checkpoints, ranks models and is tested."""
    metrics: Annotated[list[Reference], BeforeValidator(_listed, json_schema_input_type=list[str] | str)] = []
    """Extra metrics, scored from stored predictions with no retraining."""
    # Left out of dumps, so that editing it outdates no published plan.
    search: Search | None = Field(None, exclude=True)
    """What `foldsweep search` tries. `run` ignores it."""


class Sweep(Section):
    """Paths are relative to the sweep file; in Python, to the script that makes the sweep."""

    name: Annotated[Name, Field(max_length=200)]
    """Also the name of the MLflow experiment."""
    store: Annotated[Place, AfterValidator(_store)] = "runs"
    """A folder or s3://bucket/prefix."""
    tracking: Annotated[Name, AfterValidator(_server)] | None = None
    """An MLflow server. Left out: an embedded SQLite database."""
    checkpoint_every: float | None = Field(None, ge=0)
    """Seconds. Left out: 60, stretched to 20 times what a save takes."""
    retries: int = Field(1, ge=0)
    """Further tries after an error in the workload's own code."""
    stall_after: float | None = Field(None, gt=0)
    """Seconds without progress after which a cell fails."""
    max_gpu_hours: float | None = Field(None, gt=0)
    """Stop cleanly once all the runs of this sweep together have held GPUs for this long."""
    code: Names = []
    """Files or folders that your code reads, which must travel to a cluster's workers with it."""
    datasets: dict[
        Name,
        Annotated[
            DatasetEntry, BeforeValidator(_dataset_entry, json_schema_input_type=DatasetEntry | str | None)
        ],
    ] = {}
    grids: Annotated[list[Grid], Field(min_length=1), BeforeValidator(_listed)]

    _folder: Path = PrivateAttr(default_factory=lambda: _script_folder())
    _file: Path | None = PrivateAttr(default=None)
    _document: Any = PrivateAttr(default=None)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def document(self) -> Any:
        """The parsed YAML, which knows its line numbers."""
        return self._document

    def read_from(self, file: Path, document: Any = None) -> Sweep:
        self._folder, self._file, self._document = file.absolute().parent.resolve(), file, document
        return self


def _script_folder() -> Path:
    script = getattr(sys.modules["__main__"], "__file__", None)
    launched_by_a_tool = (
        script is None or Path(script).suffix != ".py" or Path(script).is_relative_to(sys.prefix)
    )
    return Path.cwd() if script is None or launched_by_a_tool else Path(script).resolve().parent
