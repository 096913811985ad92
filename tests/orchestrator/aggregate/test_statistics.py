"""Each statistic against SciPy, statsmodels, a simulation or a value worked by hand."""

from math import isnan
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from orchestrator.aggregate.figures.ranks import cliques
from orchestrator.aggregate.sections.machines import busy_hours
from orchestrator.aggregate.stats.curves import convergence_step, mean_curve
from orchestrator.aggregate.stats.families import Families
from orchestrator.aggregate.stats.paired import bootstrap, holm, paired_t
from orchestrator.aggregate.stats.ranks import rank
from orchestrator.aggregate.stats.retention import grr_frame
from orchestrator.aggregate.stats.tradeoffs import pareto_front, pet
from orchestrator.aggregate.study import Entry
from orchestrator.contract import Attempt, Point
from tests.orchestrator.aggregate.constructed import Kept, outcome, over, study_of, tables_of


def grid(scores, metric="iou"):
    return study_of([outcome(f"m{m}", {metric: x}, dataset=f"d{d}") for (d, m), x in np.ndenumerate(scores)])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_matches_statsmodels(p_values):
    *adjusted, untested = holm([*p_values, np.nan])
    with mock.patch("gc.collect"):  # statsmodels collects on every call, which is slow
        expected = multipletests(p_values, method="holm")[1]
    assert adjusted == pytest.approx(expected) and isnan(untested)


def test_the_t_tests():
    differences = np.array([0.02, 0.01, 0.04, -0.01, 0.03])
    assert paired_t(differences).p == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    t = 0.018 / ((1 / 5 + 1 / 4) * 0.00037) ** 0.5
    assert paired_t(differences, 1 / 4).p == pytest.approx(2 * stats.t.sf(t, 4))
    assert isnan(paired_t(differences[:1]).p)
    assert paired_t(np.array([0.3 - 0.2, 0.4 - 0.3, 0.8 - 0.7])).constant


@pytest.mark.parametrize("groups", [6, 29, 200])
def test_the_bootstrap_rejects_a_true_null_about_one_time_in_twenty(groups):
    random = np.random.default_rng(groups)
    sizes = random.integers(10, 26, (groups, 1500)).astype(float)
    sums = sizes * random.normal(size=sizes.shape)  # a group's images all differ alike
    assert 0.03 < np.mean([test.p < 0.05 for test in bootstrap(sums, sizes)]) < 0.075


@pytest.mark.parametrize(("seed", "datasets", "levels"), [(0, 16, 10**6), (1, 7, 6), (2, 60, 30)])
def test_friedman_and_wilcoxon_match_scipy(seed, datasets, levels):
    scores = np.random.default_rng(seed).integers(levels, size=(datasets, 3)) + np.array([0.0, 1, 2])
    ranking = rank(grid(scores))
    assert (ranking.chi_squared, ranking.p) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
    columns = [[scores[:, int(entry.model[1:])] for entry in pair] for pair in ranking.wilcoxon]
    assert list(ranking.wilcoxon.values()) == pytest.approx(
        holm([stats.wilcoxon(*c).pvalue for c in columns])
    )


@pytest.mark.parametrize(("models", "q"), [(2, 1.960), (3, 2.343), (10, 3.164)])
def test_the_critical_difference_matches_demsars_table(models, q):
    ranking = rank(grid(np.random.default_rng(0).random((4, models))))
    assert ranking.critical_difference == pytest.approx(q * (models * (models + 1) / 24) ** 0.5, rel=1e-3)
    assert not ranking.wilcoxon


def test_cliques_are_the_longest_stretches():
    assert cliques([1, 1.5, 2.2, 4, 4.1], 1) == [(0, 1), (1, 2), (3, 4)]


def test_ranks_use_a_complete_block_and_respect_direction():
    scores = np.array([[1, 2, 0.5], [1, 2, np.nan], [3, 2, np.nan], [1, 1, np.nan]])
    ranking = rank(grid(scores, "loss"))
    assert ranking.ranks == {Entry("m0"): 1.375, Entry("m1"): 1.625}
    assert ranking.wins == {Entry("m0"): 2, Entry("m1"): 1}


def test_family_tests_match_scipy():
    groups = [np.random.default_rng(size).normal(size, size, size) for size in (3, 5, 6)]
    families = Families("", "d", dict(zip("abc", groups, strict=True)))
    anova = families.anova()
    assert (anova.f, anova.p) == pytest.approx(tuple(stats.f_oneway(*groups)))
    assert anova.levene_p == pytest.approx(stats.levene(*groups).pvalue)
    assert families.pair("a", "c")[:2] == pytest.approx(tuple(stats.ttest_ind(groups[0], groups[2])))


def test_too_few_runs_give_words_and_no_number():
    runs = [outcome(model, {"iou": ord(model) / 200}, family=family) for model, family in ("ax", "bx", "cy")]
    tables = tables_of(study_of(runs))
    assert set(tables["families-anova"][0][1:]) == {"not enough runs"}
    assert (
        {row[3] for row in tables["intervals"]}
        == {row[-1] for row in tables["all-pairs"]}
        == {"not enough runs"}
    )


def test_convergence_is_the_first_step_within_one_sd_of_the_end():
    curves = [[0.1, 0.5, 0.72, 0.6, 0.7], [0.1, 0.6, 0.62, 0.8, 0.9, 0.2]]
    runs = [
        outcome(
            "a", {"iou": 1}, fold=fold, stored=Kept([Point(s, 0, {"iou": x}) for s, x in enumerate(xs, 1)])
        )
        for fold, xs in enumerate(curves)
    ]
    curve = mean_curve(study_of(runs), Entry("a"), "d", "iou")
    assert curve.steps == [1, 2, 3, 4, 5] and convergence_step(curve) == 3  # 0.67 against 0.8 - 0.141
    assert convergence_step(mean_curve(study_of(runs[:1]), Entry("a"), "d", "iou")) is None


def test_grr_divides_means_and_foreground_grr_uses_the_class_agnostic_score():
    home = [
        outcome("a", {"iou": x, "fg_iou": 0.1, "fg_iou_any": 0.5}, seed=s) for s, x in enumerate([0.7, 0.9])
    ]
    away = [
        outcome("a", {"iou": 0.4, "fg_iou": 0.2}, kind="transfer", eval_dataset="e", seed=s) for s in (0, 1)
    ]
    [row] = grr_frame(study_of(home + away)).itertuples()
    assert (row.dataset, row.eval_dataset, row.grr, row.fg_grr) == (
        "d",
        "e",
        pytest.approx(50),
        pytest.approx(40),
    )
    assert isnan(grr_frame(study_of(over("seed", "a", [0, 0]) + away))["grr"][0])


def test_pet_compares_latencies_from_one_device_only():
    runs = []
    for model, iou, cost, device in (("a", 0.9, 1, "T4"), ("b", 0.5, 9, "T4"), ("c", 0.99, 0.1, "H100")):
        costs, notes = dict.fromkeys(["params_m", "gflops", "latency_ms"], cost), {"latency_device": device}
        runs += [outcome(model, {"iou": iou}), outcome(model, costs, kind="profile", dataset="", notes=notes)]
    [found] = pet(study_of(runs))
    assert found.device == "T4" and found.scores == pytest.approx({Entry("a"): 100, Entry("b"): 0}, abs=0.01)
    assert isnan(pet(study_of(runs[:2]))[0].scores[Entry("a")])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=9))
def test_the_pareto_front_holds_exactly_the_undominated(points):
    beaten = [any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points) for p in points]
    assert sorted(pareto_front(dict(enumerate(points)))) == [at for at, lost in enumerate(beaten) if not lost]


def test_a_shared_device_s_hours_count_once():
    spans = [(0, 2, "gpu0"), (1, 3, "gpu0"), (1.5, 2, "gpu0"), (5, 6, "gpu0"), (0, 1, "gpu1")]
    attempts = [Attempt(1, 3600 * start, 3600 * end, device=device) for start, end, device in spans]
    assert busy_hours([*attempts, Attempt(1, 0, None, device="gpu2")]) == 5
