"""What the two studies' declarations share. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.contract import Cell, Cost, Dataset, DatasetSpec, Files, Input, Metrics, Run, Workload
from workloads.data.inputs import ImageDataset, Style, arrays_input, identify, originals_input, split_input
from workloads.weights import Checkpoint, weights_input

LESION_METRICS = ("fg_iou", "fg_dice", "false_alarm_rate")


class SegmentationWorkload(Workload):
    style: Style
    recipe: str  # `module:class`
    profiled_classes: int  # of lesions, as in its paper's table
    primary_metric = "fg_iou"
    extra_metrics = ("hd95", "nsd")
    transfer_params = ("transfer_on",)

    def checkpoints(self, cell: Cell) -> Sequence[Checkpoint]:
        """The pretrained encoders that the cell's model starts from."""
        raise NotImplementedError

    def training_cost(self, cell: Cell, dataset: ImageDataset) -> Cost:
        raise NotImplementedError

    def validates(self, cell: Cell) -> bool:
        return self.selects_by_primary_metric or cell.kind == "search"

    def dataset(self, spec: DatasetSpec, files: Files) -> Dataset:
        return identify(spec, files)

    def file_digests(self, model: str, params: Mapping[str, Any], files: Files) -> Mapping[str, str | None]:
        """Only the files that this model uses count, so adding one to a folder retrains no other model."""
        checkpoints = self.checkpoints(Cell(architecture=model, params=params))
        weights = weights_input(checkpoints, params["weights"], files)
        published = weights_input(checkpoints, "imagenet", files)
        key = weights.key if weights else "none"
        return {"weights": None if published is None or key == published.key else key}

    def inputs(self, cell: Cell, datasets: Mapping[str, Dataset], files: Files) -> Mapping[str, Input]:
        if cell.kind == "profile":
            return {}
        dataset, params = _dataset_read(cell, datasets), cell.params
        inputs = {"data": arrays_input(dataset, params["image_size"], self.style)}
        if cell.kind == "score":
            return inputs | {"originals": originals_input(dataset)}
        if cell.kind != "transfer" or params["transfer_on"] == "test":
            inputs["split"] = split_input(
                dataset,
                inputs["data"],
                folds=cell.folds,
                validation=self.validates(cell),
                seed=params["split_seed"],
            )
        if cell.kind != "transfer" and (
            weights := weights_input(self.checkpoints(cell), params["weights"], files)
        ):
            inputs["weights"] = weights
        return inputs

    def cost(self, cell: Cell, datasets: Mapping[str, Dataset]) -> Cost:
        if cell.kind == "profile":
            return Cost(work=1e13)
        training = self.training_cost(cell, _dataset_read(cell, datasets))
        if cell.kind in ("train", "search"):
            return training
        # One forward pass over a fifth of the images, against both passes over the rest in every epoch.
        return Cost(work=training.work / (12 * cell.params["epochs"]), result_bytes=2**20)

    def train(self, cell: Cell, run: Run) -> Metrics:
        from workloads.training.cells import train

        return train(self, cell, run)

    def transfer(self, cell: Cell, run: Run) -> Metrics:
        from workloads.training.cells import transfer

        return transfer(cell, run)

    def profile(self, cell: Cell, run: Run) -> Metrics:
        from workloads.evaluation.profile import profile

        return profile(self, cell, run)

    def score(self, cell: Cell, run: Run) -> Metrics:
        from workloads.evaluation.score import score

        return score(cell, run)


def _dataset_read(cell: Cell, datasets: Mapping[str, Dataset]) -> ImageDataset:
    dataset = datasets[cell.eval_dataset or cell.dataset]
    assert isinstance(dataset, ImageDataset)
    return dataset
