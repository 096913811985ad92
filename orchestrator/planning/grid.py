"""One grid of a sweep, with every name in it checked and spelt properly."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from orchestrator.contract import BadInput, Model, match_name, tidy_reference
from orchestrator.planning.code import own_sources
from orchestrator.planning.datasets import Datasets
from orchestrator.planning.params import parameter_name
from orchestrator.planning.plan import Plan
from orchestrator.planning.reading import located
from orchestrator.planning.sweep import Grid, ModelEntry, is_axis
from orchestrator.planning.workloads import check_reference, find_workload


class CheckedGrid:
    def __init__(self, plan: Plan, index: int, datasets: Datasets) -> None:
        self._plan, self._index, self._catalogue = plan, index, datasets
        self._grid: Grid = plan.sweep.grids[index]
        with self.at("workload"):
            self.declared = find_workload(self._grid.workload, plan.sweep.folder)
        self.workload = self.declared.workload
        self.resources, self.profile = self._grid.resources, self._grid.profile
        self.folds = self._grid.folds or self.workload.folds
        self.models = self._read_models()
        self.names = list(dict.fromkeys(datasets.name(self.declared, name) for name in self._grid.datasets))
        self.seeds = list(dict.fromkeys(self._grid.seeds))
        self.params = self.spelt(self._grid.params, "params")
        self.vary = self.spelt(self._grid.vary, "vary")
        for name in [name for name, value in self.params.items() if is_axis(value)]:
            self.vary.setdefault(name, list(self.params.pop(name)["grid_search"]))
        self.overrides = [self._read_override(number) for number in range(len(self._grid.overrides))]
        self.transfer = self._read_transfer()
        self.primary, self.extra_metrics = self._read_metrics()

    def at(self, *location: Any) -> AbstractContextManager[None]:
        return located(self._plan.sweep, "grids", self._index, *location)

    def spelt(self, params: Mapping[str, Any], *location: Any) -> dict[str, Any]:
        spelt = {}
        for name, value in params.items():
            with self.at(*location, name):
                if (proper := parameter_name(self.workload, name)) in spelt:
                    raise BadInput(f"'{proper}' is given twice")
                spelt[proper] = value
        return spelt

    def _reference(self, name: str) -> str:
        """Checks `name` if it is in the user's own code, which is so when it names a file."""
        tidy = tidy_reference(name)
        if ":" not in name or not own_sources(self._plan.sweep.folder, [tidy]):
            return name
        check_reference(tidy, self._plan.sweep.folder)
        return tidy

    def _read_models(self) -> dict[str, tuple[ModelEntry, Model]]:
        models: dict[str, tuple[ModelEntry, Model]] = {}
        for number, given in enumerate(self._grid.models):
            with self.at("models", number):
                everything = self.workload.models() if given.model.lower() == "all" else ()
                if given.model.lower() == "all" and not everything:
                    raise BadInput(f"{self.declared.name} does not list its models, so name them")
                for name in everything or [given.model]:
                    model = self.workload.model(self._reference(name), self._plan.files)
                    entry = given.model_copy(
                        update={"params": self.spelt(given.params, "models", number, "params")}
                    )
                    label = given.name or model.name
                    if label in models and _clashes(models[label], entry, model):
                        raise BadInput(f"'{label}' is listed twice; give one of them another `name`")
                    if not (everything and label in models):
                        models[label] = entry, model
        return models

    def _read_override(self, number: int) -> tuple[dict[str, Any], dict[str, Any]]:
        override = self._grid.overrides[number]
        selector: dict[str, Any] = {} if override.fold is None else {"fold": override.fold}
        with self.at("overrides", number):
            if override.model:
                selector["model"] = match_name("model", override.model, self.models)
            if override.dataset:
                selector["dataset"] = match_name("dataset", override.dataset, self.names)
            if not 0 <= selector.get("fold", 0) < (self.folds or 1):
                raise BadInput(f"this grid has no fold {override.fold}")
        return selector, self.spelt(override.params, "overrides", number, "params")

    def _read_transfer(self) -> dict[str, list[str]]:
        for key, method in (("transfer", "transfer"), ("profile", "profile"), ("metrics", "score")):
            with self.at(key):
                if getattr(self._grid, key) and not self.declared.offers(method):
                    raise BadInput(
                        f"{self.declared.name} cannot do this: it needs a Workload with `{method}`"
                    )
        transfer = {}
        for source, targets in self._grid.transfer.items():
            with self.at("transfer", source):
                name = match_name("dataset of this grid", source, self.names)
                transfer[name] = list(dict.fromkeys(self._catalogue.name(self.declared, t) for t in targets))
                if name in transfer[name]:
                    raise BadInput("a dataset cannot be its own transfer target")
        return transfer

    def _read_metrics(self) -> tuple[str, list[str]]:
        with self.at("metrics"):
            extras = [
                self._reference(name)
                if ":" in name
                else match_name("metric", name, self.workload.extra_metrics)
                for name in self._grid.metrics
            ]
            extras = list(dict.fromkeys(extras))
            if len({name.rpartition(":")[2] for name in extras}) < len(extras):
                raise BadInput("a metric is named after its function, and two of these have the same name")
        primary = self._grid.primary_metric or self.workload.primary_metric
        with self.at("primary_metric"):
            if primary and self.workload.metrics:
                primary = match_name("metric", primary, self.workload.metrics)
        return primary, extras

    def count(self) -> int:
        variants = len(self.models) * math.prod(map(len, self.vary.values()))
        evaluations = len(self.names) + sum(map(len, self.transfer.values()))
        runs = evaluations * (self.folds or 1) * len(self.seeds) * (1 + len(self.extra_metrics))
        return variants * (runs + self.profile)


def _clashes(earlier: tuple[ModelEntry, Model], entry: ModelEntry, model: Model) -> bool:
    """An entry may refine a model that `all` brings, or repeat one, but not contradict one."""
    refines = "all" in (earlier[0].model.lower(), entry.model.lower())
    return earlier[1].name != model.name or (not refines and earlier[0].params != entry.params)
