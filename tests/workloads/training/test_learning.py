import pytest
import torch

from tests.support import sample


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
