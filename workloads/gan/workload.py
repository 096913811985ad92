"""The Dense121GAN study's declaration. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from orchestrator.contract import BadInput, Cell, Cost, Dataset, Files, Input, Model, unknown
from workloads.architectures import architecture, is_own
from workloads.data.inputs import ImageDataset
from workloads.gan.catalogue import DENSE, DISCRIMINATOR, GENERATORS
from workloads.gan.params import ABLATIONS, GanParams
from workloads.training.declaration import LESION_METRICS, SegmentationWorkload
from workloads.weights import DENSENET121, Checkpoint

PAPER_METRICS = ("iou", "dice", "specificity", "mcc", "npv", "kappa", "mse", "ssim", "r2", "smape")


class Gan(SegmentationWorkload):
    style = "gan"
    recipe = "workloads.gan.recipe:GanRecipe"
    profiled_classes = 1
    params = GanParams
    folds = 5
    metrics = (*PAPER_METRICS, "pixel_accuracy", *LESION_METRICS)
    lower_is_better = ("mse", "smape", "false_alarm_rate", "hd95")
    preload = ("workloads.training.cells", "workloads.gan.recipe", "workloads.gan.dense121gan")
    report = "workloads.gan.report:sections"

    def models(self) -> Sequence[str]:
        return list(GENERATORS)

    def model(self, name: str, files: Files) -> Model:
        if is_own(name):
            return Model(architecture(name).name)
        if (known := name.strip().lower()) not in GENERATORS:
            raise unknown("model", name, [*GENERATORS, "my_file:build", "smp:unet/resnet34"])
        return Model(known, GENERATORS[known].family)

    def checkpoints(self, cell: Cell) -> Sequence[Checkpoint]:
        if is_own(cell.architecture):
            return architecture(cell.architecture).pretrained
        return (DENSENET121,) if cell.architecture == DENSE else ()

    def inputs(self, cell: Cell, datasets: Mapping[str, Dataset], files: Files) -> Mapping[str, Input]:
        for name in ABLATIONS:
            if cell.architecture != DENSE and cell.params[name] != getattr(GanParams, name):
                raise BadInput(f"'{name}' changes only {DENSE}; give '{cell.model}' a grid without it")
        return super().inputs(cell, datasets, files)

    def training_cost(self, cell: Cell, dataset: ImageDataset) -> Cost:
        generator = GENERATORS.get(cell.architecture) or architecture(cell.architecture)
        images = 0.8 * dataset.size * (8 if dataset.dihedral else 1) * cell.params["epochs"]
        passes = (3 * generator.gflops + 8 * DISCRIMINATOR.gflops) * (cell.params["image_size"] / 256) ** 2
        return Cost(
            work=images * passes * 2e9,
            result_bytes=4 * generator.parameters,
            checkpoint_bytes=12 * (generator.parameters + DISCRIMINATOR.parameters),
        )


GAN = Gan()
