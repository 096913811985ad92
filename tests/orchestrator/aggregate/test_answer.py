"""The paired comparisons, and what the top of the page makes of them."""

from math import isnan

import numpy as np
import pytest

from orchestrator.aggregate.stats.comparisons import compare
from orchestrator.contract import Workload
from tests.orchestrator.aggregate.constructed import (
    Kept,
    answer_of,
    outcome,
    over,
    scored,
    study_of,
    tables_of,
)

NOISE = np.random.default_rng(0).normal(0, 0.05, (4, 60))


def test_a_clear_lead_is_beyond_the_noise_of_the_test_set(tmp_path):
    text = answer_of([scored(tmp_path, "a", 0.6 + NOISE[0]), scored(tmp_path, "b", 0.8 + NOISE[1])])
    assert text.startswith("b is best on d") and "beyond test-set noise" in text and "60 test groups" in text


def test_steady_seeds_do_not_make_a_lead_real(tmp_path):
    lead = 3 * (NOISE[1] - NOISE[1].mean()) + 0.01
    runs = [
        scored(tmp_path, model, 0.6 + NOISE[0] + gain * (1 + seed / 100), seed=seed)
        for model, gain in (("a", 0), ("b", lead))
        for seed in range(3)
    ]
    text = answer_of(runs)
    assert "within test-set noise" in text and "does not agree" in text


def test_a_lead_that_the_seeds_do_not_share_is_qualified(tmp_path):
    runs = [scored(tmp_path, "a", 0.5 + NOISE[0], seed=seed) for seed in range(3)]
    runs += [scored(tmp_path, "b", x + NOISE[1], seed=seed) for seed, x in enumerate([0.45, 0.5, 0.9])]
    assert "beyond test-set noise, but these runs do not show it" in answer_of(runs)


def test_groups_are_resampled_whole(tmp_path):
    gain, groups = np.repeat([0.2, -0.1, 0.15, -0.1, 0.1, 0.0], 10), np.repeat(list("uvwxyz"), 10).tolist()
    pairs = [
        [scored(tmp_path, "a", NOISE[0], g), scored(tmp_path, "b", NOISE[0] + gain, g)]
        for g in (None, groups)
    ]
    alone, grouped = (compare(study_of(runs))["d"][0].items for runs in pairs)
    assert (alone.n, grouped.n) == (60, 6) and alone.p < 0.05 < grouped.p


def test_the_bootstrap_s_difference_is_the_tables_with_uneven_folds_and_any_item_order(tmp_path):
    runs = []
    for fold, size in enumerate((10, 50)):
        items = [f"{fold}-{at}" for at in range(size)]
        scores = np.where(np.arange(size) % 5, NOISE[fold, :size], np.nan)
        runs.append(scored(tmp_path, "a", scores, items=items, fold=fold))
        runs.append(scored(tmp_path, "b", (scores + 0.1 + 0.2 * fold)[::-1], items=items[::-1], fold=fold))
    [found] = compare(study_of(runs))["d"]
    assert (found.items.mean, found.runs.mean, found.items.n) == (pytest.approx(0.2), pytest.approx(0.2), 48)


def test_an_extra_metric_s_scores_are_found_and_lower_can_be_better(tmp_path):
    extra = {"metric": "gap", "file": "scores-gap.parquet", "primary_metric": "gap"}
    workload = type("Declared", (Workload,), {"lower_is_better": ("gap",)})()
    text = answer_of(
        [scored(tmp_path, "a", 5 + NOISE[0], **extra), scored(tmp_path, "b", 3 + NOISE[1], **extra)], workload
    )
    assert text.startswith("b is best") and "beyond test-set noise" in text and "[1.9" in text


def test_scores_that_are_not_the_metric_s_own_are_not_resampled(tmp_path):
    runs = [scored(tmp_path, "a", NOISE[0]), scored(tmp_path, "b", NOISE[1])]
    (tmp_path / "text").write_text("not parquet")
    others = [
        outcome("b", {"iou": 0.9}, stored=kept)
        for kept in (runs[1].stored, Kept(files={"scores.parquet": tmp_path / "text"}))
    ]
    assert [compare(study_of([runs[0], other]))["d"][0].items for other in others] == [None, None]


def test_only_complete_pairs_are_tested():
    runs = over("fold", "a", [0.9, 0.52, 0.53, None]) + over("fold", "b", [None, 0.6, 0.62, 0.1])
    [found] = compare(study_of(runs))["d"]
    assert (found.first.model, found.pairs, found.runs.mean) == ("a", 2, pytest.approx(-0.085))
    assert "behind on the shared runs" in answer_of(runs) and "no result for 2 of 8 runs" in answer_of(runs)


def test_runs_on_different_splits_are_not_paired(tmp_path):
    other_folds = over("fold", "a", [0.5, 0.6, 0.7]) + over("fold", "b", [0.1, 0.3])
    other_items = [
        scored(tmp_path, "a", NOISE[0]),
        scored(tmp_path, "b", NOISE[1], items=list(map(str, range(60)))),
    ]
    for runs in (other_folds, other_items):
        assert isnan(compare(study_of(runs))["d"][0].runs.p) and "different splits" in answer_of(runs)


def test_seeds_alone_are_labelled_as_training_noise():
    text = answer_of(over("seed", "a", [0.5, 0.51, 0.52]) + over("seed", "b", [0.7, 0.72, 0.71]))
    assert (
        "beyond training noise" in text and "cannot be told" in text and "No primary metric was named" in text
    )


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([0.5], [0.7], "not enough runs"),
        ([0.5, 0.5], [0.7, 0.7], "no variation"),
        ([0.5, 0.7], [0.7, 0.5], "a and b tie"),
        ([0.5], [None], "No other model"),
        ([None], [None], "No training run has a result"),
    ],
)
def test_what_cannot_be_told_is_said(a, b, expected):
    assert expected in answer_of(over("seed", "a", a) + over("seed", "b", b))


def test_hundreds_of_models_are_compared_among_the_best_only():
    runs = [run for m in range(200) for run in over("fold", f"m{m}", m + NOISE[0, m % 50 :][:3])]
    tables = tables_of(study_of(runs))
    assert (len(tables["results"]), len(tables["all-pairs"]), tables["against-best"][0][1]) == (
        200,
        190,
        "m199",
    )
    assert sum(bool(run.stored.reads["scores.parquet"]) for run in runs) == 60
