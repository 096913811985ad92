import math
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from ray.tune.schedulers import ASHAScheduler

from orchestrator.search.asha import Curve, Rule, stops, winner

EPOCHS = 10
RULE = Rule("max", 1, 2)
rules = st.builds(Rule, st.sampled_from(["max", "min"]), st.integers(1, 3), st.integers(2, 4))
histories = st.lists(st.lists(st.integers(0, 9), min_size=EPOCHS, max_size=EPOCHS), min_size=1, max_size=8)


def finished(*histories):
    return [Curve(scores, "finished") for scores in histories]


@given(histories, rules)
def test_the_stops_are_those_of_tune_running_the_trials_one_after_another(histories, rule):
    asha = ASHAScheduler("epoch", "score", rule.mode, EPOCHS + 1, rule.grace_period, rule.reduction_factor)
    expected = {}
    for position, scores in enumerate(histories):
        asha.on_trial_add(None, trial := SimpleNamespace(trial_id=position))
        for epoch, score in enumerate(scores, 1):
            if asha.on_trial_result(None, trial, {"epoch": epoch, "score": score}) == asha.STOP:
                expected[position] = epoch
                break
    assert stops(finished(*histories), rule) == expected


@given(histories, rules, st.randoms())
def test_the_winner_does_not_depend_on_which_trial_is_quicker(histories, rule, random):
    curves, whole = [Curve() for _ in histories], finished(*histories)
    while running := [n for n, curve in enumerate(curves) if curve.state == "open"]:
        n, stopped = random.choice(running), stops(curves, rule)
        assert stopped.items() <= stops(whole, rule).items()
        scores = histories[n][: len(curves[n].scores) + random.randint(1, 4)]
        curves[n] = Curve(
            scores, "stopped" if n in stopped else "open" if len(scores) < EPOCHS else "finished"
        )
    assert winner(curves, rule) == winner(whole, rule)


def test_a_stopped_trial_cannot_win_by_finishing_before_it_was_told():
    assert winner(finished([0.5, 0.5, 0.6], [0.1, 0.9, 0.9]), RULE) == (0, 0.6)


def test_the_score_is_that_of_the_weights_that_the_workload_would_report():
    curves = finished([0.1, 0.9, 0.3], [0.1, 0.9, 0.4], [0.1, 0.9, 0.2])
    assert winner(curves, RULE) == (1, 0.4)
    assert winner(curves, Rule("max", 1, 2, keeps_best=True)) == (0, 0.9)
    assert winner(curves, Rule("min", 1, 2)) == (2, 0.2)


def test_a_score_that_is_not_a_number_loses():
    assert stops(finished([math.nan, 1, 1], [0.1, 0.1, 0.1]), RULE) == {0: 1}
    assert winner(finished([1, 1, math.nan]), RULE) is None


def test_a_leader_that_diverges_or_fails_knocks_nobody_out():
    for leader in (Curve([0.9, 0.9], "diverged"), Curve(state="failed")):
        assert winner([leader, *finished([0.1, 0.2, 0.3])], RULE) == (1, 0.3)
