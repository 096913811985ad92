"""Learning curves, averaged as the final results are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np

from orchestrator.aggregate.metrics import likeliest_primary
from orchestrator.aggregate.stats.paired import Array
from orchestrator.aggregate.study import Entry, Study


@dataclass(frozen=True)
class Curve:
    """Over the steps that every run logged. `sd` is NaN with one fold or seed."""

    steps: list[int]
    mean: Array
    sd: Array
    runs: int


def curve_name(study: Study, metric: str, entry: Entry, dataset: str) -> str:
    """The logged curve that follows `metric` most closely, or '' if the entry logged none."""
    curves = study.records.curves(study.cells(entry, dataset)[:1])
    logged = list(dict.fromkeys(name for points in curves for point in points for name in point.metrics))
    matching = [name for name in (f"test_{metric}", f"val_{metric}", metric) if name in logged]
    return matching[0] if matching else likeliest_primary(logged)


def mean_curve(study: Study, entry: Entry, dataset: str, name: str) -> Curve | None:
    cells = study.cells(entry, dataset)
    over_folds = study.folds(entry, dataset) > 1
    units: dict[int, list[dict[int, float]]] = defaultdict(list)
    for outcome, points in zip(cells, study.records.curves(cells), strict=True):
        if run := {p.step: p.metrics[name] for p in points if isfinite(p.metrics.get(name, nan))}:
            units[outcome.cell.fold if over_folds else outcome.cell.seed].append(run)
    runs = [run for unit in units.values() for run in unit]
    steps = sorted(set(runs[0]).intersection(*runs)) if runs else []
    if not steps:
        return None
    values = np.array([np.mean([[run[s] for s in steps] for run in unit], axis=0) for unit in units.values()])
    sd = values.std(axis=0, ddof=1) if len(values) > 1 else np.full(len(steps), nan)
    return Curve(steps, values.mean(axis=0), sd, len(runs))


def convergence_step(curve: Curve) -> int | None:
    """The first step whose mean comes within one SD of the final mean. None without an SD."""
    if not isfinite(curve.sd[-1]):
        return None
    shortfall = curve.mean[-1] - curve.mean
    return curve.steps[int(np.argmax(shortfall <= curve.sd[-1] + 1e-12))]


def has_collapsed(study: Study, entry: Entry, dataset: str) -> bool:
    """A model has collapsed when most of its runs have."""
    return 2 * study.collapsed(entry, dataset) > len(study.cells(entry, dataset))


def read_ahead(study: Study, entries: dict[str, Sequence[Entry]]) -> None:
    """Fetches these entries' curves side by side."""
    study.records.curves(
        [cell for d, chosen in entries.items() for e in chosen for cell in study.cells(e, d)]
    )
