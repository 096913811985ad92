"""A sweep resolved into cells, and the copy of it that `run` leaves in the store."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.contract import Cell, Cost, Dataset, Input, fingerprint
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.measurements import Kind
from orchestrator.planning.sweep import Resources, Sweep
from orchestrator.planning.workloads import Declared
from orchestrator.store.blobs import Blobs, encode
from orchestrator.store.places import is_remote


@dataclass(frozen=True)
class Source:
    """What the cells of one model in one grid are made from."""

    declared: Declared
    datasets: Mapping[str, Dataset]
    resources: Resources
    own_files: Mapping[str, Path]  # the user's source files, by importable name
    code: str  # their hash, or that of the installed workload's package


@dataclass(frozen=True)
class Task:
    """A cell, with all that it takes to run it."""

    cell: Cell
    identity: Mapping[str, Any]  # what the cell's hash is of
    source: Source

    @cached_property
    def cost(self) -> Cost:
        return self.source.declared.workload.cost(self.cell, self.source.datasets)

    @cached_property
    def kind(self) -> Kind:
        dataset = self.source.datasets.get(self.cell.eval_dataset)
        return Kind.of(self.cell, dataset.content if dataset else "")

    def inputs(self, files: LocalFiles) -> Mapping[str, Input]:
        return self.source.declared.workload.inputs(self.cell, self.source.datasets, files)


@dataclass
class Plan:
    sweep: Sweep
    files: LocalFiles
    tasks: dict[str, Task] = field(default_factory=dict)  # by cell id; a cell comes after its upstream
    blocked: dict[str, str] = field(default_factory=dict)

    @property
    def cells(self) -> list[Cell]:
        return [task.cell for task in self.tasks.values()]


def safe_name(name: str) -> str:
    """Fit for one part of a path or a key."""
    return re.sub(r"^\.|[^A-Za-z0-9._-]", "_", name)[:60]


def store_place(sweep: Sweep) -> str:
    return (
        sweep.store.rstrip("/")
        if is_remote(sweep.store)
        else str(LocalFiles(sweep.folder).resolve(sweep.store))
    )


def sweep_folder(sweep: Sweep) -> str:
    """Where the store keeps what belongs to the sweep and not to a cell."""
    safe = safe_name(sweep.name)
    return f"sweeps/{safe}" if safe == sweep.name else f"sweeps/{safe}-{fingerprint(sweep.name)[:8]}"


def publish_plan(blobs: Blobs, plan: Plan) -> None:
    published = {
        "definition": _definition(plan.sweep),
        "cells": [vars(cell) for cell in plan.cells],
        "blocked": plan.blocked,
    }
    blobs.put(f"{sweep_folder(plan.sweep)}/plan.json.gz", gzip.compress(encode(published), compresslevel=1))


def published_plan(blobs: Blobs, sweep: Sweep) -> tuple[list[Cell], dict[str, str]] | None:
    """The cells and the blocked ones as of the last `run`, unless the sweep has been edited since."""
    published = _read_published(blobs, sweep_folder(sweep))
    if published is None or published["definition"] != _definition(sweep):
        return None
    return [Cell(**fields) for fields in published["cells"]], published["blocked"]


def published_cells(blobs: Blobs, folder: str) -> list[str]:
    """The ids in the last plan of whichever sweep keeps its files in `folder`."""
    return [cell["id"] for cell in (_read_published(blobs, folder) or {"cells": ()})["cells"]]


def _read_published(blobs: Blobs, folder: str) -> Any:
    data = blobs.get(f"{folder}/plan.json.gz")
    return json.loads(gzip.decompress(data)) if data else None


def _definition(sweep: Sweep) -> str:
    described = sweep.model_dump(include={"datasets", "grids"}, exclude_defaults=True)
    return fingerprint(json.loads(json.dumps(described, default=str)))
