"""Recognises each of a sweep's datasets, once for each workload that uses it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from orchestrator.contract import BadInput, Dataset, DatasetSpec, Unavailable, fingerprint, unknown
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.places import store_place
from orchestrator.planning.reading import located
from orchestrator.planning.sweep import Sweep
from orchestrator.planning.workloads import Declared


@dataclass(frozen=True)
class PlainDataset(Dataset):
    """One that the workload left to us: the cell is simply handed its path."""


@dataclass(frozen=True)
class MissingDataset(Dataset):
    reason: str = ""


class Datasets:
    def __init__(self, sweep: Sweep, files: LocalFiles) -> None:
        self._sweep, self._files = sweep, files
        self._known: dict[tuple[str, str], Dataset] = {}
        self._specs: dict[str, DatasetSpec] = {}
        for name, entry in sweep.datasets.items():
            with located(sweep, "datasets", name):
                if any(name.casefold() == other.casefold() for other in self._specs):
                    raise BadInput(f"'{name}' is given twice")
                path = files.locate(entry.path) if entry.path else None
                if path and Path(store_place(sweep)).is_relative_to(path):
                    raise BadInput(
                        f"the store {store_place(sweep)} is inside this dataset, which would then change with "
                        "every run. Move the data to a subfolder, or set `store:` to a folder outside it."
                    )
            self._specs[name] = DatasetSpec(name, path, entry.model_extra or {})

    def name(self, declared: Declared, given: str) -> str:
        """A workload that reads datasets itself gets names in lower case; a plain function, as listed."""
        return given.lower() if declared.offers("dataset") else self._listed_as(given) or given

    def get(self, declared: Declared, name: str) -> Dataset:
        if (declared.name, name) not in self._known:
            self._known[declared.name, name] = self._recognise(declared, name)
        return self._known[declared.name, name]

    def _listed_as(self, name: str) -> str | None:
        return next((listed for listed in self._specs if listed.casefold() == name.casefold()), None)

    def _recognise(self, declared: Declared, name: str) -> Dataset:
        if listed := self._listed_as(name):
            with located(self._sweep, "datasets", listed):
                return self._ask(
                    declared, DatasetSpec(name, self._specs[listed].path, self._specs[listed].options)
                )
        try:
            return self._ask(declared, DatasetSpec(name))
        except BadInput as error:
            nearest = str(unknown("dataset", name, self._specs))
            raise (BadInput(nearest) if "Did you mean" in nearest else error) from None

    def _ask(self, declared: Declared, spec: DatasetSpec) -> Dataset:
        try:
            dataset = declared.workload.dataset(spec, self._files)
        except Unavailable as reason:
            return MissingDataset(spec, "missing", reason=str(reason))
        if dataset is not None:
            return dataset
        content = self._files.tree_digest(spec.path) if spec.path else ""
        return PlainDataset(spec, fingerprint([content, spec.options]))
