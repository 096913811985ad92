import random
import re
from unittest.mock import MagicMock

import pytest
import torch
from torch import nn

from tests.support import Interrupted
from tests.workloads.studies import WORKLOADS
from tests.workloads.training.cells import distance, tiny
from workloads.architectures import UGI_MODELS
from workloads.training import bank, stepping
from workloads.training.adam import Adam
from workloads.training.agreement import Mismatch, Trial
from workloads.training.graph import GraphStep
from workloads.training.recipe import copies
from workloads.training.stepping import SETTING, choose_step, first_that_agrees

gpu = pytest.mark.gpu


class Awkward(nn.Sequential):
    def __init__(self, classes, habit):
        super().__init__(*steady(classes, 64))
        self.habit, self.calls = habit, 0

    def forward(self, x):
        self.calls += 1
        return self.habit(self, super().forward(x))


def steady(classes, image_size):
    return nn.Sequential(
        *(layer for layer in tiny(classes, image_size) if not isinstance(layer, nn.Dropout2d))
    )


def waits(classes, image_size):
    return Awkward(classes, lambda _, logits: logits / max(1, logits.max().item()))


def draws(classes, image_size):
    return Awkward(classes, lambda _, logits: logits * random.uniform(0.999, 1))


def counts(classes, image_size):
    return Awkward(classes, lambda model, logits: logits * (1 if model.calls % 2 else -3))


@pytest.mark.parametrize("fault", [None, "half the rate", "no update", "another batch", "nan"])
def test_the_trial_accepts_only_the_right_step_and_leaves_no_trace(bench, fault):
    recipe = bench.recipe(bench.cell("ugi", batch_size=4, lr=0.01, precision="fp32"))
    state, generator = copies(recipe.state()), torch.get_rng_state()
    trial = Trial(recipe, 0, lambda rows: recipe.step(rows, Adam.minimise))

    def minimise(adam, loss):
        adam.rate.fill_(0.005 if fault == "half the rate" else 0.01)
        if fault != "no update":
            adam.minimise(loss * (torch.nan if fault == "nan" else 1))

    def step(rows):
        return recipe.step(next(recipe.batches(1)) if fault == "another batch" else rows, minimise)

    if fault:
        with pytest.raises(Mismatch):
            trial.verify(step, lambda: None)
    else:
        trial.verify(step, lambda: None)
    torch.testing.assert_close(recipe.state(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.fixture
def pretend_cuda(monkeypatch):
    """Lets GraphStep's Python run on a CPU. A replay runs the step again, so nothing is frozen."""
    for name in ("CUDAGraph", "Stream", "current_stream", "stream", "graph", "set_sync_debug_mode"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    build = GraphStep.__init__

    def build_replayable(step, recipe, rows):
        build(step, recipe, rows)
        step._graph.replay = lambda: step._losses.copy_(step._step())

    monkeypatch.setattr(GraphStep, "__init__", build_replayable)


@pytest.mark.parametrize(
    ("model", "shortcut", "expected"),
    [
        ("steady", lambda loss: loss, "fast$"),
        ("steady", lambda loss: 2 * loss, r"graph \(not fast: losses differ"),
        ("steady", lambda loss: loss.missing, r"graph \(not fast: .*missing"),
        ("draws", lambda loss: loss, r"eager \(not fast: .*; not graph: .*random numbers"),
    ],
)
def test_a_step_that_fails_gives_way_to_the_next(bench, pretend_cuda, monkeypatch, model, shortcut, expected):
    monkeypatch.setattr(torch, "compile", lambda function, **_: lambda *given: shortcut(function(*given)))
    recipe = bench.recipe(bench.cell("ugi", f"{__name__}:{model}", batch_size=4, precision="fp32"))
    state = copies(recipe.state())
    trial = Trial(recipe, 0, lambda rows: recipe.step(rows, Adam.minimise))
    step, description = first_that_agrees(trial, {"fast": True, "graph": False})
    assert re.match(expected, description)
    assert (step is None) == description.startswith("eager")
    torch.testing.assert_close(recipe.state(), state, rtol=0, atol=0)


def train(bench, monkeypatch, cell, way, **options):
    monkeypatch.setenv(SETTING, way)
    return bench.train(cell, device="cuda", **options)[0]


def assert_close_runs(found, expected, tolerance):
    losses = [[point["loss"] for _, point in run.points] for run in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], rel=tolerance)
    weights = [
        [each for each in run.saved["state"]["tensors"] if each.ndim == 4] for run in (found, expected)
    ]
    assert distance(*weights) < 5 * tolerance


@gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("workload", "way"), [("gan", "fastest"), ("ugi", "graph"), ("ugi", "fastest")])
def test_the_graph_follows_the_eager_step_across_a_rate_change_and_a_resume(
    bench, monkeypatch, workload, way, precision
):
    """Both datasets end each epoch with a ragged batch."""
    monkeypatch.setattr(
        type(bench.recipe(bench.cell(workload))), "rate", lambda _, epoch: (2e-3, 0, 1e-3)[epoch]
    )
    cell = bench.cell(workload, epochs=3, batch_size=7 if workload == "gan" else 3, precision=precision)
    eager, graph = (train(bench, monkeypatch, cell, each) for each in ("eager", way))
    assert graph.notes["step"].startswith("graph") and "not" not in graph.notes["step"]
    assert_close_runs(graph, eager, 0.02)

    stopped = bench.run(cell, device="cuda", stop_after=graph.beats // 2)
    with pytest.raises(Interrupted):
        WORKLOADS[workload].train(cell, stopped)
    assert_close_runs(train(bench, monkeypatch, cell, way, resume=stopped), eager, 0.02)


@gpu
def test_a_rate_of_zero_reaches_the_captured_update(bench):
    recipe = bench.recipe(bench.cell("gan", "unet"), device="cuda")
    step, description = choose_step(recipe, 0)
    assert description == "graph, fused"
    for adam in recipe.optimizers:
        adam.rate.zero_()
    params = [param for adam in recipe.optimizers for param in adam.params]
    before = copies(params)
    step(next(recipe.batches(0)))
    torch.testing.assert_close(params, before, rtol=0, atol=0)


@gpu
@pytest.mark.parametrize(
    ("model", "reason"), [("waits", "synchroniz"), ("draws", "random"), ("counts", "differ")]
)
def test_a_step_that_a_graph_would_get_wrong_runs_eagerly_and_says_why(bench, monkeypatch, model, reason):
    run = train(bench, monkeypatch, bench.cell("ugi", f"{__name__}:{model}", batch_size=4), "graph")
    assert run.notes["step"].startswith("eager (not graph") and reason in run.notes["step"]
    assert len(run.points) == 2


@gpu
def test_running_out_of_memory_is_not_hidden_by_the_fallback(bench, monkeypatch):
    monkeypatch.setattr(stepping.Trial, "verify", lambda *_: torch.empty(2**40, device="cuda"))
    with pytest.raises(torch.OutOfMemoryError):
        train(bench, monkeypatch, bench.cell("ugi", batch_size=4), "graph")


@gpu
@pytest.mark.parametrize("unfrozen", [False, True])
def test_features_computed_ahead_give_the_eager_result_on_a_small_gpu(bench, monkeypatch, unfrozen):
    cell = bench.cell("gan", "dense121gan", epochs=1, unfreeze_last_block=unfrozen)
    eager = train(bench, monkeypatch, cell, "eager")
    monkeypatch.setattr(bank, "room_on", lambda _: 2 * 2**20)
    fast = train(bench, monkeypatch, cell, "fastest")
    assert fast.notes["step"] == "graph, fused"
    assert_close_runs(fast, eager, 0.03)


@gpu
@pytest.mark.slow
@pytest.mark.parametrize(("workload", "model"), [("gan", "resnet"), *(("ugi", name) for name in UGI_MODELS)])
def test_every_model_is_captured(bench, workload, model):
    _, description = choose_step(bench.recipe(bench.cell(workload, model), device="cuda"), 0)
    assert description in ("graph", "graph, fused")
