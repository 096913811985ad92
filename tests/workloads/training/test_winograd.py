import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests.workloads.training.cells import distance
from workloads.training import winograd
from workloads.training.recipe import copies
from workloads.training.stepping import SETTING, choose_step
from workloads.training.winograd import WinogradConv2d, use_winograd


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(winograd, "FEWEST_TILES", 1)


def results(layer, x):
    x = x.detach().requires_grad_()
    y = layer(x).mul_(2)  # as an activation may, in place
    weights = torch.linspace(-1, 2, y.numel()).view(y.shape)
    return [y, *torch.autograd.grad((y * weights).sum(), [x, *layer.parameters()])]


@given(
    st.integers(3, 4),
    st.integers(0, 1),
    st.tuples(st.integers(1, 5), st.integers(6, 23), st.integers(6, 23)),
    st.sampled_from([torch.contiguous_format, torch.channels_last]),
    st.booleans(),
)
def test_values_and_gradients_match_the_plain_convolution(kernel, padding, shape, layout, bias):
    torch.manual_seed(0)
    layer = nn.Conv2d(64, 65, kernel, padding=padding, bias=bias).to(memory_format=layout)
    x = torch.randn(shape[0], 64, *shape[1:]).contiguous(memory_format=layout)
    exact = copy.deepcopy(layer).double()
    use_winograd(layer)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "FEWEST_TILES", 1)
        patch.setattr(winograd, "TILES_AT_ONCE", 20)
        found = results(layer, x)
    assert found[0].is_contiguous(memory_format=layout)
    for ours, expected in zip(found, results(exact, x.double()), strict=True):
        assert ours.shape == expected.shape and distance([ours], [expected]) < 1e-5


@pytest.mark.parametrize(
    "options",
    [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}, {"padding": "same"}],
)
def test_other_convolutions_are_left_alone(options):
    use_winograd(layer := nn.Conv2d(64, 64, 3, **{"padding": 1, **options}))
    assert type(layer) is nn.Conv2d


def test_bfloat16_takes_the_plain_way(at_any_size):
    layer, x = nn.Conv2d(64, 64, 3), torch.randn(1, 64, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        expected = layer(x)
        use_winograd(layer)
        assert torch.equal(layer(x), expected)


@pytest.mark.parametrize(("workload", "model"), [("gan", "resnet"), ("ugi", "unet")])
def test_a_step_on_the_cpu_follows_the_plain_one(bench, monkeypatch, at_any_size, workload, model):
    effects = {}
    for way in ("eager", "auto"):
        monkeypatch.setenv(SETTING, way)
        recipe = bench.recipe(bench.cell(workload, model, batch_size=2, precision="fp32"))
        step, _ = choose_step(recipe, 0)
        layers = [each for each in recipe.network.modules() if isinstance(each, WinogradConv2d)]
        assert bool(layers) == (way == "auto")
        recipe.begin(0)
        effects[way] = step(next(recipe.batches(0))), copies(recipe.optimizers[0].means)
    (plain_losses, plain_gradients), (losses, gradients) = effects.values()
    assert distance([losses], [plain_losses]) < 1e-4
    assert 0 < distance(gradients, plain_gradients) < 0.02  # rounding tips a few units over ReLU's edge
