from math import inf, isnan, nan
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.aggregate.metrics import likeliest_primary, lower_is_better
from orchestrator.aggregate.output.terminal import terminal_table
from orchestrator.aggregate.results import results_frame
from orchestrator.aggregate.study import Entry
from orchestrator.contract import Workload
from tests.orchestrator.aggregate.constructed import outcome, over, study_of, tables_of

A = Entry("a")


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=3), min_size=2, max_size=5))
def test_seeds_are_averaged_within_each_fold_first(folds):
    runs = [run for fold, seeds in enumerate(folds) for run in over("seed", "a", seeds, fold=fold)]
    score, means = study_of(runs).score(A, "d", "iou"), [fmean(seeds) for seeds in folds]
    assert (score.mean, score.sd) == pytest.approx((fmean(means), stdev(means)), abs=1e-12)
    assert (score.n, score.n_folds, score.n_runs) == (len(folds), len(folds), len(runs))


def test_the_interval_is_students():
    score = study_of(over("seed", "a", [88.56, 88.94, 89.32])).score(A, "d", "iou")
    assert (score.sd, score.sd_seeds) == pytest.approx((0.38, 0.38))
    assert (round(score.ci_low, 2), round(score.ci_high, 2), score.n, score.n_seeds) == (88.00, 89.88, 3, 3)


def test_the_spread_of_seeds_is_pooled_within_folds():
    runs = over("seed", "a", [0.1, 0.3], fold=0) + over("seed", "a", [0.7, 0.9], fold=1)
    assert study_of(runs).score(A, "d", "iou").sd_seeds == pytest.approx(stdev([0.1, 0.3]))


def test_one_finished_fold_has_no_sd_however_many_seeds_it_has():
    runs = over("seed", "a", [0.1, 0.3], fold=0) + over("seed", "a", [None, None], fold=1)
    score = study_of(runs).score(A, "d", "iou")
    assert isnan(score.sd) and isnan(score.ci_low) and (score.n, score.n_runs, score.n_planned) == (1, 2, 4)


def test_n_stands_beside_incomplete_means_and_what_is_missing_is_listed():
    study = study_of(
        over("fold", "a", [0.5, nan, 0.7, inf])
        + over("fold", "b", [0.2] * 3)
        + [outcome("b", state="failed", fold=3, error="boom\ndetails")]
    )
    tables = tables_of(study)
    assert tables["results"] == [
        ["d", "a", "0.6000 ± 0.1414 (n = 2 of 4)"],
        ["d", "b", "0.2000 ± 0.0000 (n = 3 of 4)"],
    ]
    assert [row[1:3] + row[4:] for row in tables["missing"]] == [
        ["b", "3", "failed", "boom"],
        ["a", "1", "done", "iou is absent or not finite"],
        ["a", "3", "done", "iou is absent or not finite"],
    ]
    assert "0.6000 ± 0.1414 (n = 2 of 4)" in terminal_table(study)


def test_a_failed_extra_metric_is_listed():
    tables = tables_of(study_of([outcome("a", {"iou": 0.5}, error="hd95: out of memory")]))
    assert tables["missing"] == [["d", "a", "0", "0", "done", "hd95: out of memory"]]


def test_collapsed_runs_are_marked_and_listed():
    runs = [outcome("a", {"iou": x, "collapsed": float(x == 0)}, fold=at) for at, x in enumerate([0.6, 0])]
    tables = tables_of(study_of(runs))
    assert tables["results"] == [["d", "a †", "0.3000 ± 0.4243"]]
    assert tables["collapsed"] == [["d", "a", "1", "0", "0.0000"]]


def test_variants_are_not_pooled():
    study = study_of(over("seed", "a", [0.1, 0.3], variant="lr=1") + over("seed", "a", [0.8], variant="lr=2"))
    assert study.means("d") == pytest.approx({Entry("a", "lr=2"): 0.8, Entry("a", "lr=1"): 0.2})
    assert tables_of(study)["results"][0] == ["d", "a [lr=2]", "0.8000 (n = 1)"]


def test_profiles_join_by_workload_model_and_variant():
    profile = {"kind": "profile", "dataset": "", "notes": {"latency_device": "T4"}}
    frame = results_frame(
        [
            outcome("a", {"iou": 0.5, "seed": 7}),
            outcome("a", {"iou": 0.6}, variant="v"),
            outcome("a", {"iou": 0.7}, workload="other"),
            outcome("a", {"iou": 0.4}, kind="transfer", eval_dataset="e"),
            outcome("b", state="running"),
            outcome("a", {"gflops": 3}, **profile),
        ]
    )
    assert frame["gflops"].fillna(0).tolist() == [3, 0, 0, 3]
    assert frame["latency_device"].tolist() == ["T4", "", "", "T4"]
    assert frame["eval_dataset"].tolist() == ["d", "d", "d", "e"]
    assert (frame["seed"][0], frame["metric_seed"][0]) == (0, 7)


@pytest.mark.parametrize(
    ("metrics", "chosen", "lower"),
    [
        (["loss", "val_accuracy", "train_accuracy"], "val_accuracy", False),
        (["seconds", "train_loss", "valLoss"], "valLoss", True),
        (["epochs", "loss", "RMSE"], "RMSE", True),
        (["pixel_accuracy", "fg_iou", "iou"], "iou", False),
        (["params_m", "glossiness"], "glossiness", False),
        (["iou_bone_loss"], "iou_bone_loss", False),
    ],
)
def test_a_primary_metric_is_chosen_by_name(metrics, chosen, lower):
    assert (likeliest_primary(metrics), lower_is_better(Workload(), chosen)) == (chosen, lower)


def test_a_named_primary_metric_that_no_run_has_is_said():
    study = study_of(over("seed", "a", [0.1, 0.2], primary_metric="f1"))
    assert study.primary == "iou" and "No run has a finite f1" in study.primary_note


@pytest.mark.parametrize(("models", "datasets"), [(3, 16), (60, 1), (30, 30)])
def test_the_terminal_table_stays_short(models, datasets):
    runs = [
        outcome(f"m{m}", {"iou": m / 99}, dataset=f"d{d}") for m in range(models) for d in range(datasets)
    ]
    lines = terminal_table(study_of(runs)).splitlines()
    assert len(lines) <= 23 and lines[1].split()[0] == ("dataset" if models == 3 else "model")
    assert ("more results" in lines[-1]) == (models > 3)
