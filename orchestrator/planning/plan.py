"""A sweep resolved into cells."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.contract import Cell, Cost, Dataset, Input
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.measurements import Kind
from orchestrator.planning.sweep import Resources, Sweep
from orchestrator.planning.workloads import Declared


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

    def name_beside(self, path: Path) -> str | None:
        """Its place in the sweep's folder, if it lies there."""
        return (
            path.relative_to(self.sweep.folder).as_posix() if path.is_relative_to(self.sweep.folder) else None
        )


def sources_of(tasks: Iterable[Task]) -> list[Source]:
    return list({id(task.source): task.source for task in tasks}.values())
