"""Profile cells: what a model costs, apart from any dataset."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from orchestrator.contract import Cell, Metrics, Run, load_object
from workloads.data.prepared import Prepared
from workloads.evaluation.flops import box_filters, count_gflops
from workloads.evaluation.measure import latency, peak_bytes
from workloads.training.adam import Adam
from workloads.training.declaration import SegmentationWorkload
from workloads.training.network import place
from workloads.training.recipe import Recipe


class Noise(Prepared):
    """One batch of random images and masks."""

    def __init__(self, count: int, size: int, classes: int) -> None:
        random = np.random.default_rng(0)
        self.classes, self.overlapping, self.dihedral = [str(n) for n in range(classes)], False, False
        self.images = random.integers(256, size=(count, size, size, 3), dtype=np.uint8)
        self.masks = random.integers(classes + 1, size=(count, size, size), dtype=np.uint8)


def profile(study: SegmentationWorkload, cell: Cell, run: Run) -> Metrics:
    """Training memory is for the cell's batch size and precision; the rest is for one image in float32."""
    model, train_bytes = _train_once(study, cell, run)
    run.progress(1, 4)
    size = cell.params["image_size"]
    image = torch.rand(1, 3, size, size, device=run.device).contiguous(memory_format=torch.channels_last)
    model.eval()
    with torch.no_grad():
        held = _bytes([*model.parameters(), *model.buffers(), image])
        inference_bytes = held + peak_bytes(lambda: model(image), run.device)
        latency_ms, timed = cpu_ms, cpu_timed = latency(lambda: model(image), run.device)
        run.progress(2, 4)
        if run.device != "cpu":
            place(model, "cpu")
            image = image.cpu()
            cpu_ms, cpu_timed = latency(lambda: model(image), "cpu")
    run.progress(3, 4)
    run.note(
        latency_device=torch.cuda.get_device_name() if run.device == "cuda" else "cpu",
        latency_runs=timed,
        cpu_runs=cpu_timed,
        cpu_threads=torch.get_num_threads(),
    )
    total = sum(parameter.numel() for parameter in model.parameters())
    trainable = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    return _flops(model, image, run) | {
        "params_m": total / 1e6,
        "trainable_m": trainable / 1e6,
        "frozen_m": (total - trainable) / 1e6,
        "size_mb": _bytes(model.state_dict().values()) / 2**20,
        "train_memory_gb": train_bytes / 2**30,
        "inference_memory_gb": inference_bytes / 2**30,
        "cpu_ms": cpu_ms,
        "latency_ms": latency_ms,
        "fps": 1000 / latency_ms,
    }


def _train_once(study: SegmentationWorkload, cell: Cell, run: Run) -> tuple[nn.Module, int]:
    """The model, and the peak memory of the study's own training step, a discriminator included."""
    count = cell.params["batch_size"]
    data = Noise(count, cell.params["image_size"], study.profiled_classes)
    recipe: Recipe = load_object(study.recipe)(cell, run, data, np.arange(count))
    recipe.begin(0)
    rows = next(recipe.batches(0))
    held = sum(
        _bytes([*optimizer.module.parameters(), *optimizer.module.buffers(), *optimizer.state()])
        for optimizer in recipe.optimizers
    )
    return recipe.network.model, held + peak_bytes(lambda: recipe.step(rows, Adam.minimise), run.device)


def _flops(model: nn.Module, image: Tensor, run: Run) -> Metrics:
    try:
        gflops = count_gflops(model, image)
    except Exception as error:  # a user's model may not be traceable; its other figures still hold
        run.note(flops=f"not counted: {type(error).__name__}: {str(error)[:200]}")
        return {}
    if box_filters(model):
        run_as = count_gflops(model, image, as_published=False)
        run.note(
            flops=f"counted with dense box filters, as published; the form that runs takes {run_as:.2f} G"
        )
    return {"gflops": gflops}


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)
