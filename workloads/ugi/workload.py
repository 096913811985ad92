"""The upper-endoscopy study's declaration. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.contract import Cell, Cost, Files, Metrics, Model, Run
from workloads.architectures import UGI_MODELS, architecture
from workloads.data.inputs import ImageDataset
from workloads.training.declaration import LESION_METRICS, SegmentationWorkload
from workloads.ugi.params import UgiParams
from workloads.weights import Checkpoint


class Ugi(SegmentationWorkload):
    style = "ugi"
    recipe = "workloads.ugi.recipe:UgiRecipe"
    profiled_classes = 8
    params = UgiParams
    metrics = ("pixel_accuracy", "iou", "dice", *LESION_METRICS)
    lower_is_better = ("false_alarm_rate", "hd95")
    selects_by_primary_metric = True
    preload = ("workloads.training.cells", "workloads.ugi.recipe", "timm")
    report = "workloads.ugi.report:sections"

    def models(self) -> Sequence[str]:
        return list(UGI_MODELS)

    def model(self, name: str, files: Files) -> Model:
        chosen = architecture(name)
        return Model(chosen.name, chosen.family, chosen.defaults)

    def checkpoints(self, cell: Cell) -> Sequence[Checkpoint]:
        return architecture(cell.architecture).pretrained

    def training_cost(self, cell: Cell, dataset: ImageDataset) -> Cost:
        model = architecture(cell.architecture)
        images = 0.7 * dataset.size * cell.params["epochs"]
        return Cost(
            work=images * 3 * model.gflops * (cell.params["image_size"] / 224) ** 2 * 2e9,
            result_bytes=4 * model.parameters,
            checkpoint_bytes=16 * model.parameters,
        )

    def train(self, cell: Cell, run: Run) -> Metrics:
        from workloads.ugi.scan import backend_in_use

        metrics = super().train(cell, run)
        if backend := backend_in_use():
            run.note(scan=backend)
        return metrics


UGI = Ugi()
