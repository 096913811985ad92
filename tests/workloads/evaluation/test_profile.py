import time

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.workloads.studies import WORKLOADS
from tests.workloads.training.cells import Bench
from workloads.evaluation import measure
from workloads.evaluation.flops import count_gflops

HERE = "tests.workloads.evaluation.test_profile"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def two_layers(classes, image_size):
    return nn.Sequential(nn.Conv2d(3, 32, 1).requires_grad_(False), nn.Conv2d(32, classes, 1))


class Untraceable(nn.Conv2d):
    def __init__(self, classes, image_size):
        super().__init__(3, classes, 1)

    def forward(self, x):
        assert not torch.jit.is_tracing(), "no tracing"
        return super().forward(x)


def profiled(folder, workload, model, device="cpu", **params):
    bench = Bench(folder)
    cell = bench.cell(workload, model, "", {"kind": "profile"}, **params)
    run = bench.run(cell, device=device)
    return WORKLOADS[workload].profile(cell, run), run.notes


@pytest.mark.parametrize(("workload", "channels"), [("gan", 3), ("ugi", 9)])
def test_figures_of_a_model_small_enough_to_work_out(workload, channels, tmp_path):
    found, notes = profiled(tmp_path, workload, f"{HERE}:two_layers")
    frozen, trainable, pixels = 4 * 32, 33 * channels, 64 * 64
    expected = {
        "params_m": (frozen + trainable) / 1e6,
        "trainable_m": trainable / 1e6,
        "frozen_m": frozen / 1e6,
        "size_mb": 4 * (frozen + trainable) / 2**20,
        "gflops": 32 * (3 + channels) * pixels / 1e9,
        "cpu_ms": found["latency_ms"],
        "fps": 1000 / found["latency_ms"],
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    maps = 4 * (3 + 32 + channels) * pixels / 2**30
    assert maps < found["inference_memory_gb"] < min(3 * maps, found["train_memory_gb"])
    assert (notes["latency_device"], notes["latency_runs"]) == ("cpu", 100)


def test_training_memory_grows_with_the_batch(tmp_path):
    small, large = (profiled(tmp_path, "ugi", f"{HERE}:two_layers", batch_size=n)[0] for n in (2, 8))
    assert large["train_memory_gb"] == pytest.approx(4 * small["train_memory_gb"], rel=0.1)
    assert large["inference_memory_gb"] == small["inference_memory_gb"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("workload", "model", "params_m"), [("gan", "dense121gan", 23.612739), ("ugi", "m2snet", 27.697201)]
)
def test_built_in_models(workload, model, params_m, device, tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "WARM_UP_SECONDS", 0)
    monkeypatch.setattr(measure, "TIMED_SECONDS", 0)
    found, notes = profiled(tmp_path, workload, model, device, batch_size=1, precision="fp32")
    assert found["params_m"] == pytest.approx(params_m)
    # Training holds at least the weights and two moments and a gradient for each that it trains.
    assert found["train_memory_gb"] * 2**30 > 4e6 * (params_m + 3 * found["trainable_m"])
    assert (notes["cpu_runs"], notes["latency_runs"]) == (10, 100 if device == "cuda" else 10)
    assert (notes["latency_device"] == "cpu") == (device == "cpu")
    if device == "cpu":
        assert ("as published" in notes.get("flops", "")) == (model == "m2snet")


def test_a_model_that_cannot_be_counted_keeps_its_other_figures(tmp_path):
    found, notes = profiled(tmp_path, "ugi", f"{HERE}:Untraceable")
    assert "gflops" not in found and found["params_m"] == 36e-6
    assert notes["flops"].startswith("not counted") and "no tracing" in notes["flops"]


def test_fused_attention_counts_as_its_two_products():
    class Attention(nn.Module):
        def forward(self, x):
            return F.scaled_dot_product_attention(x, x[:, :, :5], x[:, :, :5, :4])

    assert count_gflops(Attention(), torch.ones(1, 2, 7, 8)) * 1e9 == pytest.approx(2 * 7 * 5 * (8 + 4))


@pytest.mark.parametrize("device", DEVICES)
def test_peak_memory_is_the_most_at_one_time(device):
    def work():
        for size in (1, 3, 2):
            torch.empty(size * 2**18, dtype=torch.uint8, device=device)

    assert measure.peak_bytes(work, device) == 3 * 2**18


def test_latency_leaves_out_the_warm_up():
    calls = []

    def work():
        calls.append(time.sleep(0.2 if not calls else 0.002))

    milliseconds, timed = measure.latency(work, "cpu")
    assert 2 <= milliseconds < 100 and (len(calls), timed) == (110, 100)
