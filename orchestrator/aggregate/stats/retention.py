"""The share of a score that is kept on another dataset (GRR)."""

from math import nan

import pandas as pd

from orchestrator.aggregate.results import KEYS
from orchestrator.aggregate.study import Entry, Study

GRR_COLUMNS = [*KEYS, "grr", "fg_grr", "metric", "n_source", "n_transfer"]


def grr(study: Study, entry: Entry, source: str, target: str, *, foreground: bool = False) -> float:
    """The mean on `target` as a percentage of the mean on `source`, where the entry was trained."""
    there, here = ("fg_iou", "fg_iou_any") if foreground else (study.basis, study.basis)
    moved, home = study.score(entry, source, there, target), study.score(entry, source, here)
    return 100 * moved.mean / home.mean if moved and home and home.mean > 0 else nan


def grr_frame(study: Study) -> pd.DataFrame:
    """What grr.csv holds."""
    rows = []
    for source, target in study.transfers:
        for entry in study.entries_on(source, target):
            if moved := study.score(entry, source, study.basis, target):
                home = study.score(entry, source, study.basis)
                rates = [grr(study, entry, source, target, foreground=each) for each in (False, True)]
                counts = home.n_runs if home else 0, moved.n_runs
                rows.append((study.name, *entry, source, target, *rates, study.basis, *counts))
    return pd.DataFrame(rows, columns=GRR_COLUMNS)
