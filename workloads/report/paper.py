"""A paper's published figures and protocol."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from orchestrator.aggregate.study import Entry, Study

UNIT = 10_000  # published.json holds each score as [mean, SD] in ten-thousandths


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def first_params(study: Study, entry: Entry) -> Mapping[str, Any]:
    """Empty when the results came from a CSV."""
    return next((cell.cell.params for d in study.datasets for cell in study.cells(entry, d)), {})


@dataclass(frozen=True)
class Paper:
    """Its numbers are in `published.json` of `package`. Names match whatever their case and punctuation."""

    package: str
    params: Mapping[str, Any]
    folds: int
    seeds: int
    remarks: Mapping[str, str]  # what to know about a dataset, by the start of its name

    @cached_property
    def published(self) -> dict[str, Any]:
        return dict(json.loads((files(self.package) / "published.json").read_bytes()))

    def dataset(self, name: str) -> str:
        """The built-in name of one of the paper's datasets, or ''."""
        wanted = {"selfcollected": "ugiself"}.get(_plain(name), _plain(name))
        return next(
            (each for each in self.published["images"] if _plain(each) in (wanted, f"mvtec{wanted}")), ""
        )

    def model(self, study: Study, entry: Entry) -> str:
        """The key of one of the paper's models, or ''. What was built decides, not the label it was given."""
        built = (cell.cell.architecture for d in study.datasets for cell in study.cells(entry, d))
        name = _plain(next(built, "") or entry.model)
        return name if name in self.published["models"] else ""

    def scores(self, model: str, dataset: str, on: str) -> dict[str, tuple[float, float]]:
        """Each metric's mean and SD as fractions. Empty if the paper has no such row."""
        place = self.dataset(dataset) + f">{self.dataset(on)}" * (on != dataset)
        row = zip(
            self.published["metrics"], self.published["scores"].get(f"{place}/{model}", ()), strict=False
        )
        return {metric: (mean / UNIT, sd / UNIT) for metric, (mean, sd) in row}

    def figures(self, model: str) -> dict[str, float]:
        """What the paper gives once per model, such as its size."""
        return dict(
            zip(self.published["model_figures"], self.published["models"].get(model, ()), strict=False)
        )
