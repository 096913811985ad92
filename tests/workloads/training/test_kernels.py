"""The Triton kernels against PyTorch: on a GPU, or else under Triton's interpreter in a new process."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from tests.workloads.training.cells import distance
from workloads.gan.layers import LEAKY, LINEAR, RELU, Layer, Stage, down, up
from workloads.training.adam import Adam
from workloads.training.network import place

pytest.importorskip("triton")
INTERPRETED = "TRITON_INTERPRET" in os.environ
DEVICE = "cpu" if INTERPRETED else "cuda"
runnable = INTERPRETED or torch.cuda.is_available()
kernel = (lambda test: test) if INTERPRETED else pytest.mark.gpu


@pytest.mark.skipif(runnable, reason="the kernels run here")
def test_under_the_interpreter():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    result = subprocess.run(
        command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert result.returncode == 0 and " passed" in result.stdout, result.stdout


@kernel
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: Stage(down(8, 32), LEAKY), (2, 8, 4, 4)),
        (lambda: Stage(nn.Conv2d(8, 32, 1), LEAKY, norm=False), (2, 8, 35, 33)),
        (lambda: Stage(nn.Conv2d(8, 32, 3), LINEAR, pad=1), (1, 8, 25, 31)),
        (lambda: Stage(nn.Conv2d(8, 64, 1), RELU, pad=3), (2, 8, 37, 33)),
        (lambda: Stage(up(8, 32), RELU, joined=32), (1, 8, 5, 5)),
        (lambda: Stage(down(6, 32), LEAKY, norm=False), (2, 6, 8, 6)),
        (lambda: Stage(nn.Conv2d(3, 32, 7), RELU), (1, 3, 10, 11)),
        (lambda: Layer(up(16, 3)), (2, 16, 5, 4)),
        (lambda: Layer(nn.Conv2d(16, 3, 7)), (1, 16, 10, 11)),
        (lambda: Layer(nn.Conv2d(16, 1, 4, 1, 1)), (2, 16, 7, 6)),
    ],
)
def test_a_fused_layer_is_the_plain_layer(make, shape):
    torch.manual_seed(0)
    stage = make()
    place(stage, DEVICE)
    for param in stage.parameters():
        nn.init.normal_(param)
    inputs = [torch.randn(shape, device=DEVICE).add(3).requires_grad_()]
    norm = getattr(stage, "norm", None)
    if norm and norm.num_features > stage.conv.out_channels:
        inputs.append(torch.randn(1, 32, 10, 10, device=DEVICE, requires_grad=True))
    wanted = [*inputs, stage.conv.weight, *(norm.parameters() if norm else [stage.conv.bias])]
    results = []
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for stage.fused in (False, True):
            output = stage(*inputs)
            torch.manual_seed(1)
            wider = torch.randn(len(output), *output.shape[2:], 2 * output.shape[1], device=DEVICE)
            incoming = wider.permute(0, 3, 1, 2)[:, output.shape[1] :]  # as a concatenation hands back
            results.append([output, *torch.autograd.grad(output, wanted, incoming)])
    for plain, fused in zip(*results, strict=True):
        assert distance([fused], [plain]) < 1e-4


@kernel
def test_updating_through_half_weights_is_adamw_under_autocast():
    from workloads.training.half_weights import HalfWeights

    torch.manual_seed(0)
    layers = nn.ModuleList(
        [nn.Conv2d(8, 40, 3), nn.Linear(3, 8), nn.Linear(8, 3), nn.Linear(3, 1), nn.Linear(8, 8)]
    )
    place(layers, DEVICE)  # the fourth is too small for the kernel, and the last is never used
    plain, fast = (Adam(each, beta1=0.5, weight_decay=0.1) for each in (layers, copy.deepcopy(layers)))
    start, halves = [param.detach().clone() for param in plain.params], HalfWeights(fast)
    x = torch.randn(2, 8, 5, 5, device=DEVICE)

    def loss(adam):
        with torch.autocast(DEVICE, torch.bfloat16):
            return nn.Sequential(*adam.module[:4])(x).float().square().mean()

    for rate in (1e-3, 1e-3, 3e-4):
        for adam in (plain, fast):
            adam.rate.fill_(rate)
        plain.minimise(loss(plain))
        with halves.installed():
            halves.minimise(loss(fast))
            assert distance([fast.module[0].weight], fast.params[:1]) < 2**-7
        if INTERPRETED:
            halves.refresh()  # the interpreter cuts bfloat16 off where a GPU rounds
    assert torch.equal(fast.counts, plain.counts)
    assert distance(fast.means, plain.means) < 1e-3 and distance(fast.squares, plain.squares) < 1e-3
    moves = [
        [param - first for param, first in zip(adam.params, start, strict=True)] for adam in (fast, plain)
    ]
    assert distance(*moves) < 1e-3
    assert fast.module[0].weight is fast.params[0]
