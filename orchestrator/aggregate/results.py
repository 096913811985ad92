"""Cells as the rows of results.csv."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from orchestrator.contract import Cell, Outcome

KEYS = ["workload", "model", "variant", "dataset", "eval_dataset"]
RUN = [*KEYS, "fold", "seed"]
LABELS = [*RUN, "family", "latency_device"]
COLUMNS = ["workload", "model", "variant", "family", "dataset", "eval_dataset", "fold", "seed"]


def is_run(outcome: Outcome) -> bool:
    return outcome.cell.kind in ("train", "transfer")


def metric_names(runs: pd.DataFrame) -> list[str]:
    return [column for column in runs.columns if column not in LABELS]


def results_frame(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row per finished run and a column per metric. A model's profile joins each of its rows."""
    done = [outcome for outcome in outcomes if outcome.state == "done"]
    profiles = {_model_key(each.cell): _profile(each) for each in done if each.cell.kind == "profile"}
    rows = []
    for outcome in filter(is_run, done):
        metrics = _metrics(outcome)
        profile = profiles.get(_model_key(outcome.cell), {})
        rows.append(labels(outcome.cell) | metrics | {k: v for k, v in profile.items() if k not in metrics})
    frame = pd.DataFrame(rows, columns=None if rows else COLUMNS)
    return frame.fillna({"latency_device": ""})


def planned_frame(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row per run in any state."""
    rows = [labels(outcome.cell) | {"state": outcome.state} for outcome in filter(is_run, outcomes)]
    return pd.DataFrame(rows, columns=[*COLUMNS, "state"])


def split_sizes(outcome: Outcome) -> dict[str, int]:
    """Whichever of `n_train`, `n_val` and `n_test` the cell noted."""
    noted = {part: outcome.notes.get(part) for part in ("n_train", "n_val", "n_test")}
    return {part: size for part, size in noted.items() if isinstance(size, int)}


def _model_key(cell: Cell) -> tuple[str, str, str]:
    return cell.workload, cell.model, cell.variant


def labels(cell: Cell) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in COLUMNS} | {
        "eval_dataset": cell.eval_dataset or cell.dataset
    }


def _metrics(outcome: Outcome) -> dict[str, Any]:
    return {f"metric_{name}" if name in LABELS else name: float(x) for name, x in outcome.metrics.items()}


def _profile(outcome: Outcome) -> dict[str, Any]:
    return _metrics(outcome) | {"latency_device": str(outcome.notes.get("latency_device", ""))}


def at_home(runs: pd.DataFrame) -> pd.DataFrame:
    """Without the transfers."""
    return runs[runs["dataset"] == runs["eval_dataset"]]
