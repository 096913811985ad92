"""What is particular to the Mamba models. The suite that all models inherit covers the rest."""

import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from orchestrator.contract import BadInput
from workloads.architectures import build
from workloads.ugi.models.mamba.layers import StateSpace
from workloads.ugi.models.mamba.swin_umamba_d import PatchExpanding
from workloads.ugi.models.mamba.umamba import MambaLayer

TRAINING_STEP = """
import resource, torch
from workloads.architectures import build

model = build("swin-umamba-d", 9, 224, weights=None)
optimiser = torch.optim.AdamW(model.parameters())
loss = torch.nn.functional.cross_entropy(model(torch.randn(8, 3, 224, 224)), torch.randint(9, (8, 224, 224)))
loss.backward()
optimiser.step()
assert all(parameter.isfinite().all() for parameter in model.parameters())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9)
"""


def test_vm_unetv2_has_one_output_even_with_deep_supervision():
    with torch.device("meta"):
        model = build("vm-unetv2", 3, 64, weights=None, deep_supervision=True)
        [(weight, logits)] = model.outputs(torch.empty(2, 3, 64, 64))
    assert (weight, logits.shape) == (1, (2, 3, 64, 64))


def test_umamba_enc_is_tied_to_its_image_size():
    with torch.device("meta"):
        models = [build("umamba-enc", 9, size, weights=None) for size in (224, 256, 512)]
        counts = [sum(map(torch.numel, model.parameters())) for model in models]
        assert [count - counts[0] for count in counts[1:]] == [
            27_573_965 - 27_561_875,
            27_979_469 - 27_561_875,
        ]
        with pytest.raises(BadInput, match="built for"):
            models[0](torch.empty(1, 3, 256, 256))


def test_a_mamba_layer_sees_only_earlier_pixels():
    x = torch.randn(1, 8, 4, 5, dtype=torch.float64, requires_grad=True)
    MambaLayer(8).double()(x)[0, :, 2, 1].sum().backward()
    assert (x.grad != 0).any(1).flatten().tolist() == [True] * 12 + [False] * 8


def test_steps_and_rates_start_at_mambas_values():
    layer = StateSpace(96, directions=4)
    steps = F.softplus(layer.step_bias)
    assert 0.000999 < steps.min() < 0.0012 and 0.08 < steps.max() < 0.1001
    assert layer.log_rates[3, :, 100].exp().tolist() == pytest.approx(list(range(1, 17)))


def test_expanding_fills_a_patch_row_by_row():
    layer, x = PatchExpanding(4, 3, 2), torch.randn(1, 2, 3, 4)
    torch.testing.assert_close(layer(x)[0, 2 + 1, 4 + 0], layer.norm(layer.project(x)[0, 1, 2, 6:9]))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's units")
def test_a_cpu_training_step_at_the_papers_size_stays_under_8_gb():
    gigabytes = float(subprocess.check_output([sys.executable, "-c", TRAINING_STEP]))
    print(f"peak memory: {gigabytes:.2f} GB")
    assert gigabytes < 8
