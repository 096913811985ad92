import numpy as np
import pytest
import torch

from tests.support import sample
from tests.workloads.studies import WORKLOADS
from workloads.training.stepping import SETTING


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("workload", "model", "size", "epochs"), [("gan", "dense121gan", 128, 4), ("ugi", "resnet-unet", 96, 12)]
)
def test_pretrained_models_learn_real_polyps(bench, workload, model, size, epochs):
    bench.add("kvasir-seg", sample("kvasir-seg"), layout="kvasir")
    cell = bench.cell(workload, model, "kvasir-seg", image_size=size, epochs=epochs, weights="imagenet")
    run, final = bench.train(cell, device="cuda" if torch.cuda.is_available() else "cpu")
    print(run.notes, final)
    assert final["fg_iou"] >= 0.45


@pytest.mark.slow
@pytest.mark.timeout(7200)
@pytest.mark.parametrize(
    ("device", "workload", "model", "size", "epochs"),
    [
        pytest.param("cuda", "gan", "unet", 128, 6, marks=pytest.mark.gpu),
        pytest.param("cuda", "ugi", "unet", 96, 30, marks=pytest.mark.gpu),
        ("cpu", "ugi", "unet", 64, 8),
    ],
)
def test_the_fastest_step_scores_within_the_spread_over_seeds(
    bench, monkeypatch, device, workload, model, size, epochs
):
    bench.add("kvasir-seg", sample("kvasir-seg"), layout="kvasir")
    cell = bench.cell(workload, model, "kvasir-seg", image_size=size, epochs=epochs)

    def score(way, seed):
        monkeypatch.setenv(SETTING, way)
        run = bench.run(cell, device=device)
        run.checkpoint = lambda state: None
        torch.manual_seed(seed)
        final = WORKLOADS[workload].train(cell, run)
        assert run.notes["step"].startswith("graph,") == (way == "fastest" and device == "cuda")
        return final["fg_iou"]

    eager, fastest = (np.array([score(way, seed) for seed in range(3)]) for way in ("eager", "fastest"))
    print(workload, "eager", eager, "fastest", fastest)
    assert abs(fastest.mean() - eager.mean()) < max(2 * eager.std(ddof=1), 0.03)
