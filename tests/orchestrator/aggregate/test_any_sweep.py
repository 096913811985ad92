"""Ragged sweeps with odd values must still give a whole report."""

import re

import numpy as np
import pytest

from orchestrator.aggregate.output.page import Page
from orchestrator.aggregate.report import write_csv_report, write_report
from orchestrator.contract import Attempt, Point
from tests.orchestrator.aggregate.constructed import Kept, outcome, rows_of

VALUES = [0, 0, 0.5, 0.5, 0.25, -3, 1e-9, 1e12, np.nan, np.inf]


def ragged(seed):
    random = np.random.default_rng(seed)
    outcomes, finished = [], random.choice([0.2, 0.7, 1])

    def values(*names):
        return {name: random.choice(VALUES) for name in names if random.random() < 0.9}

    for model, variant in np.ndindex(*random.integers(1, [7, 3])):
        named = {"variant": f"v={variant}" * variant, "family": ["", "x", "y", "y", "x", "x"][model]}
        costs, device = values("params_m", "gflops", "latency_ms"), {"latency_device": "gpu" * (model != 3)}
        outcomes.append(outcome(f"m{model}", costs, kind="profile", dataset="", notes=device, **named))
        for dataset, fold, seed in np.ndindex(*random.integers(1, [8, 3, 3])):
            start = random.uniform(0, 999)
            attempt = Attempt(1, start, random.choice([None, start, start + 9]), "done", "h", "gpu0")
            stored = Kept([Point(step, 0, values("loss")) for step in range(random.integers(3))], [attempt])
            cell = {"dataset": f"d{dataset}", "fold": fold, "seed": seed, "stored": stored, **named}
            for kind, target in [("train", ""), ("transfer", "far")][: 1 + (dataset == 0)]:
                state = "done" if random.random() < finished else "failed"
                how = {"kind": kind, "eval_dataset": target, "state": state, "notes": {"n_train": "many"}}
                outcomes.append(outcome(f"m{model}", values("iou", "loss", "collapsed"), **how, **cell))
    return outcomes


def check(outcomes, folder):
    text = write_report("ragged", outcomes, {}, folder / "out")
    assert "could not be drawn" not in text
    for table in (folder / "out").glob("tables/*.md"):
        assert not re.search(r"\b(nan|inf)\b", table.read_text()), table
    assert not re.search(r"\b(nan|inf)\b", text)
    if summary := rows_of(folder / "out/summary.csv"):
        write_csv_report(folder / "out/results.csv", {}, folder / "again")
        assert [row["mean"] for row in rows_of(folder / "again/summary.csv")] == [
            row["mean"] for row in summary
        ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_tables(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(Page, "_figure", lambda *_: None)
    check(ragged(seed), tmp_path)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_figures(seed, tmp_path):
    check(ragged(seed), tmp_path)
