"""Outcomes that are made up rather than trained, and ways to read a report back."""

import csv
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from orchestrator.aggregate.report import studies
from orchestrator.aggregate.results import planned_frame, results_frame
from orchestrator.aggregate.sections.chapter import chapter
from orchestrator.contract import Cell, Outcome, Workload


@dataclass
class Kept:
    """A `Stored` that counts its reads."""

    points: list = field(default_factory=list)
    tries: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    inputs: dict = field(default_factory=dict)
    reads: Counter = field(default_factory=Counter)

    def _read(self, what, value):
        self.reads[what] += 1
        return value

    def curves(self):
        return self._read("curves", self.points)

    def attempts(self):
        return self._read("attempts", self.tries)

    def artifact(self, name):
        return self._read(name, self.files.get(name))

    def input(self, name):
        return self._read(name, self.inputs.get(name))


def outcome(model, metrics=None, *, state="done", stored=None, notes=None, error=None, **cell):
    cell = {"workload": "w", "dataset": "d", "fold": 0, "seed": 0, "architecture": model} | cell
    name = "/".join(map(str, [model, *(value for key, value in cell.items() if key != "params")]))
    made = Cell(id=f"{name}-0", model=model, **cell)
    return Outcome(made, state, stored or Kept(), metrics or {}, notes or {}, int(state != "pending"), error)


def over(axis, model, values, metric="iou", **cell):
    """A run per value, along `fold` or `seed`. None stands for a failed run."""
    return [
        outcome(
            model,
            {} if x is None else {metric: x},
            state="failed" if x is None else "done",
            **{axis: at},
            **cell,
        )
        for at, x in enumerate(values)
    ]


def scored(path, model, scores, groups=None, *, metric="iou", items=None, file="scores.parquet", **cell):
    """A run with a score per test item."""
    items = items or [f"{cell.get('fold', 0)}-{at}" for at in range(len(scores))]
    frame = pd.DataFrame({"item": items, "group": groups or items, metric: scores})
    frame.to_parquet(place := path / f"{len(list(path.iterdir()))}.parquet")
    return outcome(model, {metric: frame[metric].mean()}, stored=Kept(files={file: place}), **cell)


def study_of(outcomes, workload=None):
    workloads = {outcomes[0].cell.workload: workload or Workload()}
    [study] = studies(results_frame(outcomes), planned_frame(outcomes), workloads, outcomes)
    return study


def tables_of(study):
    """Each table by name, as rows of text, without drawing anything."""
    made = chapter(study)
    assert not made.problem
    blocks = [
        *made.answer.blocks,
        *(block for section in made.sections for block in section.blocks),
        *made.methods,
    ]
    return {
        b.name: [[str(cell) for cell in row] for row in b.rows] for b in blocks if getattr(b, "rows", None)
    }


def answer_of(outcomes, workload=None):
    answer = chapter(study_of(outcomes, workload)).answer
    return " ".join([answer.title, *(block for block in answer.blocks if isinstance(block, str))])


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
