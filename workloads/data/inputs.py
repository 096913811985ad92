"""What a workload asks of a dataset while the sweep is planned. Loads nothing heavy."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from orchestrator.contract import Builder, Input
from workloads.data.recognise import identify
from workloads.data.samples import ImageDataset
from workloads.data.splits import check_splittable

__all__ = ["ImageDataset", "Style", "arrays_input", "identify", "originals_input", "split_input"]

Style = Literal["gan", "ugi"]
FORMAT = 1  # of the folders; raise it when their files change


def arrays_input(dataset: ImageDataset, size: int, style: Style) -> Input:
    """The folder that `Prepared` reads."""

    def build(folder: Path, builder: Builder) -> None:
        from workloads.data.prepare import write_arrays

        write_arrays(dataset, size, style, folder, builder.progress)

    planes = len(dataset.labels) + 1 if style == "ugi" and dataset.options.overlapping else 1
    return Input(
        f"arrays-v{FORMAT}-{dataset.content}-{style}-{size}",
        f"{dataset.spec.name} at {size} px",
        build,
        dataset.size * size * size * (3 + planes),
    )


def originals_input(dataset: ImageDataset) -> Input:
    """The folder that `Originals` reads."""

    def build(folder: Path, builder: Builder) -> None:
        from workloads.data.prepare import write_originals

        write_originals(dataset, folder, builder.progress)

    label = f"full-size masks of {dataset.spec.name}"
    return Input(f"originals-v{FORMAT}-{dataset.content}", label, build, dataset.size * 4096)


def split_input(
    dataset: ImageDataset, arrays: Input, *, folds: int | None, validation: bool, seed: int
) -> Input:
    """The folder that `load_split` reads. With `folds` None or 1 it holds the dataset's single split."""
    count = folds or 1
    check_splittable(dataset, count, validation)

    def build(folder: Path, builder: Builder) -> None:
        from workloads.data.prepare import write_split

        write_split(dataset, builder.need(arrays), folder, count, validation, seed)

    return Input(
        f"split-v{FORMAT}-{dataset.content}-{count}fold{'-val' if validation else ''}-seed{seed}",
        f"{count} folds of {dataset.spec.name}" if count > 1 else f"the split of {dataset.spec.name}",
        build,
        dataset.size * count * 6,
    )
