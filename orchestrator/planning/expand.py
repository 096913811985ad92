"""Expands a sweep's grids into cells, and names each cell by its content."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

from orchestrator.contract import BadInput, Cell, Dataset, Unavailable, fingerprint
from orchestrator.planning.code import own_sources, package_sources, source_hash
from orchestrator.planning.datasets import Datasets, MissingDataset
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.grid import CheckedGrid
from orchestrator.planning.params import describe, naming_params, resolve_params
from orchestrator.planning.places import safe_name
from orchestrator.planning.plan import Plan, Source, Task
from orchestrator.planning.pushed import SweepFiles
from orchestrator.planning.sweep import MOST_CELLS, Sweep


@dataclass(frozen=True, eq=False)
class Setting:
    """What all the cells of one model and variant in one grid share."""

    values: Mapping[str, Any]
    varied: frozenset[str]


def make_plan(sweep: Sweep, files: LocalFiles | None = None) -> Plan:
    plan = Plan(sweep, files or SweepFiles(sweep))
    datasets = Datasets(sweep, plan.files)
    grids = [CheckedGrid(plan, index, datasets) for index in range(len(sweep.grids))]
    if (count := sum(grid.count() for grid in grids)) > MOST_CELLS:
        raise BadInput(f"this sweep has {count:,} cells, and the limit is {MOST_CELLS:,}. Split it.")
    settings: dict[str, Setting] = {}
    for grid in grids:
        Expansion(plan, grid, datasets, settings).add_tasks()
    _name_variants(plan, settings)
    return plan


def cell_id(cell: Cell, identity: Mapping[str, Any]) -> str:
    parts = [cell.workload, cell.model, cell.dataset or "profile"]
    parts += [f"to-{cell.eval_dataset}"] if cell.eval_dataset != cell.dataset else []
    parts += [f"fold{cell.fold}", f"seed{cell.seed}"] if cell.dataset else []
    parts += [cell.extra_metric] if cell.extra_metric else []
    return f"{'/'.join(map(safe_name, parts))}-{fingerprint(identity)}"


class Expansion:
    def __init__(
        self, plan: Plan, grid: CheckedGrid, catalogue: Datasets, settings: dict[str, Setting]
    ) -> None:
        self._plan, self._grid, self._settings = plan, grid, settings
        self._setting = Setting({}, frozenset())
        self._datasets: dict[str, Dataset] = {}
        targets = [target for targets in grid.transfer.values() for target in targets]
        for key, names in (("datasets", grid.names), ("transfer", targets)):
            with grid.at(key):
                self._datasets |= {name: catalogue.get(grid.declared, name) for name in names}
        self._variants = [
            dict(zip(grid.vary, values, strict=True)) for values in product(*grid.vary.values())
        ]
        self._resolved = cache(self._resolve)
        self._sources = cache(self._source)
        self._package_hash = cache(lambda: source_hash(package_sources(grid.declared.reference)))

    def add_tasks(self) -> None:
        grid = self._grid
        for (label, (entry, model)), variant in product(grid.models.items(), range(len(self._variants))):
            params, identity = self._resolved(label, variant, ())
            base = Cell(
                workload=grid.declared.name,
                model=label,
                architecture=model.name,
                family=entry.family or model.family,
                folds=grid.folds,
                params=params,
                primary_metric=grid.primary,
            )
            values = {"primary_metric": identity.get("primary_metric"), "folds": grid.folds, **params}
            self._setting = Setting(values, frozenset(grid.vary))
            for name, fold, seed in product(grid.names, range(grid.folds or 1), grid.seeds):
                self._add_training(
                    replace(base, dataset=name, eval_dataset=name, fold=fold, seed=seed), variant
                )
            if grid.profile:
                self._add(replace(base, kind="profile", folds=None), {**identity, "kind": "profile"})

    def _add_training(self, cell: Cell, variant: int) -> None:
        place = {"model": cell.model, "dataset": cell.dataset, "fold": cell.fold}
        overrides = tuple(
            n for n, (wanted, _) in enumerate(self._grid.overrides) if wanted.items() <= place.items()
        )
        params, identity = self._resolved(cell.model, variant, overrides)
        identity = {**identity, **place, "data": self._datasets[cell.dataset].content}
        trained = self._add(replace(cell, params=params), identity | {"folds": cell.folds, "seed": cell.seed})
        evaluated = [trained]
        for target in self._grid.transfer.get(cell.dataset, ()):
            identity = {"upstream": trained.id, "dataset": target, "data": self._datasets[target].content}
            identity["params"] = {name: params[name] for name in self._grid.workload.transfer_params}
            transfer = replace(
                trained, kind="transfer", eval_dataset=target, upstream=trained.id, params=params
            )
            evaluated.append(self._add(transfer, identity))
        for scored, metric in product(evaluated, self._grid.extra_metrics):
            score = replace(scored, kind="score", extra_metric=metric, upstream=scored.id)
            self._add(score, {"upstream": scored.id, "metric": metric})

    def _resolve(
        self, label: str, variant: int, overrides: tuple[int, ...]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        grid, workload = self._grid, self._grid.workload
        entry, model = grid.models[label]
        given = {**grid.params, **entry.params, **self._variants[variant]}
        for number in overrides:
            given |= grid.overrides[number][1]
        with grid.at("params"):
            params = resolve_params(workload, model, given)
            naming = naming_params(workload, model, params)
            for name, digest in workload.file_digests(model.name, params, self._plan.files).items():
                naming.pop(name, None)
                naming |= {name: digest} if digest else {}
        identity = {
            "workload": grid.declared.name,
            "version": workload.version,
            "model": label,
            "architecture": model.name,
            "params": {name: value for name, value in naming.items() if name not in workload.transfer_params},
        }
        return params, identity | (
            {"primary_metric": grid.primary} if workload.selects_by_primary_metric else {}
        )

    def _source(self, reference: str) -> Source:
        declared = self._grid.declared
        references = [reference] if declared.is_installed else [reference, declared.reference]
        own = own_sources(self._plan.sweep.folder, references)
        code = source_hash(own) if own else self._package_hash()
        return Source(declared, self._datasets, self._grid.resources, own, code)

    def _add(self, cell: Cell, identity: dict[str, Any]) -> Cell:
        cell = replace(cell, id=cell_id(cell, identity))
        task = Task(cell, identity, self._sources(cell.extra_metric or cell.architecture))
        for name in (cell.dataset, cell.eval_dataset):
            if isinstance(dataset := self._datasets.get(name), MissingDataset):
                self._plan.blocked.setdefault(cell.id, dataset.reason)
        if cell.fold == 0 and cell.seed == self._grid.seeds[0] and cell.id not in self._plan.blocked:
            with self._grid.at(), suppress(Unavailable):
                task.inputs(self._plan.files)  # so that the workload's objections come now
        self._settings.setdefault(cell.id, self._setting)
        return self._plan.tasks.setdefault(cell.id, task).cell


def _name_variants(plan: Plan, settings: Mapping[str, Setting]) -> None:
    """A variant names what is varied, and whatever else tells two grids' runs of a model and dataset apart."""
    firsts: dict[tuple[str, str, str], Setting] = {}
    names: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for task in plan.tasks.values():
        cell, setting = task.cell, settings[task.cell.id]
        first, values = (
            firsts.setdefault((cell.workload, cell.model, cell.dataset), setting).values,
            setting.values,
        )
        differing = {name for name in {*first, *values} if first.get(name) != values.get(name)}
        names[cell.workload, cell.model] |= setting.varied | differing
    for key, task in plan.tasks.items():
        if shown := names[task.cell.workload, task.cell.model]:
            variant = describe({name: value for name, value in settings[key].values.items() if name in shown})
            plan.tasks[key] = replace(task, cell=replace(task.cell, variant=variant))
