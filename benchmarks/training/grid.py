"""The two papers' grids, and small generated datasets of the same shapes."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from orchestrator.contract import Builder, Input, Workload
from workloads.data import prepared
from workloads.data.generated import generate
from workloads.gan.workload import GAN
from workloads.ugi.workload import UGI


@dataclass(frozen=True)
class Grid:
    workload: Workload
    classes: int  # of lesions
    images: int  # trained on in a benchmark's epoch; a quarter as many are scored, as in the studies
    cells: tuple[tuple[int, int], ...]  # of one model: how many, and the steps of each


GRIDS = {
    # 16 datasets × 5 folds. 13,724 images after augmentation, each trained on in 4 folds for 50 epochs.
    "gan": Grid(GAN, 1, 256, ((80, 13_724 * 4 * 50 // 80),)),
    # 3 seeds on 2,120 and on 312 training images, in batches of 8 for 150 epochs.
    "ugi": Grid(UGI, 8, 256, ((3, 265 * 150), (3, 39 * 150))),
}


def study_params(study: str, **changes: object) -> dict[str, object]:
    return asdict(GRIDS[study].workload.params(weights="none", **changes))


def generated_inputs(study: str, size: int, images: int) -> dict[str, Input]:
    """Prepared arrays and their split. Speed does not depend on what the pictures show."""
    count, classes = images + images // 4, GRIDS[study].classes

    def write_arrays(folder: Path, builder: Builder) -> None:
        random = np.random.default_rng(0)
        pictures, masks = map(np.stack, zip(*(generate(random, size, 1) for _ in range(16)), strict=True))
        labels = 255 if study == "gan" else 1 + np.arange(count)[:, None, None] % classes
        chosen, names = np.arange(count) % 16, [str(number) for number in range(count)]
        np.save(folder / prepared.IMAGES, pictures[chosen])
        np.save(folder / prepared.MASKS, (masks[chosen] * labels).astype(np.uint8))
        index = dict.fromkeys(("ids", "groups", "strata", "pixel_hashes"), names)
        index |= {"classes": list("abcdefgh"[:classes]), "sizes": [(size, size)] * count}
        (folder / prepared.INDEX).write_text(json.dumps(index | {"overlapping": False, "dihedral": False}))

    def write_split(folder: Path, builder: Builder) -> None:
        scored = list(range(images, count))
        fold = {"train": list(range(images)), "val": scored if study == "ugi" else [], "test": scored}
        (folder / prepared.SPLIT).write_text(json.dumps({"folds": [fold]}))

    return {
        "data": Input(f"arrays-{study}-{size}-{images}", "generated pictures", write_arrays),
        "split": Input(f"split-{study}-{images}", "their split", write_split),
    }
