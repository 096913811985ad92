"""What counts cannot show: that layers are wired as in an independent implementation or the formula."""

import copy

import pytest
import torch
from torch.nn import functional as F

from workloads.architectures import build
from workloads.evaluation.flops import count_gflops
from workloads.ugi.models.m2snet import BoxFilter
from workloads.ugi.models.pvtv2_emcad import MultiScale


@pytest.mark.parametrize("size", [3, 5])
def test_the_one_channel_box_filter_equals_the_dense_one(size):
    torch.manual_seed(size)
    light = BoxFilter(size).double()
    for parameter in light.parameters():
        parameter.detach().normal_()
    dense = copy.deepcopy(light)
    dense.dense = True
    x, results = torch.rand(2, 64, 7, 9, dtype=torch.float64, requires_grad=True), []
    for box in (light, dense):
        y = box(x, 3)
        gradients = torch.autograd.grad(y.sin().sum(), [x, *box.parameters()])
        results.append([y, *gradients, *box.buffers(), box.eval()(x, 3)])
    torch.testing.assert_close(*results)


def test_box_sums_stay_in_float32_under_autocast():
    x = (torch.rand(1, 64, 8, 8) + 3).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = BoxFilter(5)(x, 0)
    torch.testing.assert_close(mixed, BoxFilter(5)(x.float(), 0))


def test_a_box_filter_evaluates_each_of_its_inputs_as_it_trained_on_it():
    box, maps = BoxFilter(3), [scale * torch.rand(2, 64, 12, 12) for scale in (1, 10)]
    for _ in range(150):
        trained = [box(x, use) for use, x in enumerate(maps)]
    torch.testing.assert_close([box.eval()(x, use) for use, x in enumerate(maps)], trained, atol=0.01, rtol=0)


def test_m2snet_runs_half_of_its_published_flops():
    model, image = build("m2snet", 9, 224, weights=None).eval(), torch.zeros(1, 3, 224, 224)
    assert count_gflops(model, image) == pytest.approx(13.49, abs=0.005)
    assert not any(box.dense for box in model.boxes)
    assert count_gflops(model, image, as_published=False) == pytest.approx(6.89, abs=0.006)


def test_emcad_shuffles_channels_as_shufflenet_does():
    block, x = MultiScale(8).eval(), torch.randn(1, 8, 5, 5)
    wide = F.relu6(block.widen(x))
    mixed = sum(F.relu6(scale(wide)) for scale in block.scales)
    torch.testing.assert_close(block(x), x + block.narrow(F.channel_shuffle(mixed, 8)))


def test_resnet_unet_computes_what_smp_does():
    smp = pytest.importorskip("segmentation_models_pytorch")
    theirs, ours = (
        smp.Unet("tu-resnet50", encoder_weights=None, classes=3),
        build("resnet-unet", 3, 64, weights=None),
    )
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    x = torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(ours(x), theirs(x))
