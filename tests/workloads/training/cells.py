"""Small cells on generated pictures, run in this process."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import nn

from orchestrator.contract import Cell, DatasetSpec
from orchestrator.planning.files import LocalFiles
from tests.support import FolderBuilder, MemoryRun
from tests.workloads.data.fixtures import save
from tests.workloads.studies import WORKLOADS
from workloads.data.prepared import Prepared, load_split
from workloads.gan.recipe import GanRecipe
from workloads.gan.workload import GAN
from workloads.ugi.recipe import UgiRecipe

RECIPES = {"gan": GanRecipe, "ugi": UgiRecipe}
TINY = "tests.workloads.training.cells:tiny"


def tiny(classes, image_size):
    """A user's model with everything that a resume must restore: batch statistics and dropout."""
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Dropout2d(0.1),
        nn.Conv2d(16, classes, 1),
    )


def write_squares(folder, count, *, seed=0, classes=("spot",), overlapping=False):
    """Noisy pictures with a bright square per class, each in a colour channel of its own."""
    random = np.random.default_rng(seed)
    for number in range(count):
        image = random.integers(0, 90, (64, 64, 3), dtype=np.uint8)
        for channel, name in enumerate(classes):
            mask = np.zeros((64, 64), np.uint8)
            top = random.integers(4, 36)
            left = random.integers(16, 24) if overlapping else random.integers(2, 8) + 32 * channel
            mask[top : top + 22, left : left + 22] = 255
            image[mask > 0, channel] += 150
            save(folder / "masks" / (name if len(classes) > 1 else "") / f"{seed}-{number}.png", mask)
        save(folder / "images" / f"{seed}-{number}.png", image)
    return folder


class Bench:
    """Plans and runs cells as the orchestrator would, under one folder."""

    def __init__(self, root):
        self.root, self.datasets, self.runs = Path(root), {}, 0
        self.files, self.builder = LocalFiles(self.root), FolderBuilder(self.root / "inputs")

    def add(self, name, folder, layout="pairs", **options):
        self.datasets[name] = GAN.dataset(
            DatasetSpec(name, folder, {"layout": layout, **options}), self.files
        )

    def cell(self, workload, model=TINY, dataset="squares", fields=None, **params):
        study = WORKLOADS[workload]
        params = asdict(study.params(**{"epochs": 2, "image_size": 64, "weights": "none", **params}))
        fields = {"folds": study.folds, "primary_metric": "fg_iou", **(fields or {})}
        return Cell(
            workload=workload, model=model, architecture=model, dataset=dataset, params=params, **fields
        )

    def run(self, cell, **options):
        wanted = WORKLOADS[cell.workload].inputs(cell, self.datasets, self.files)
        inputs = {name: self.builder.need(each) for name, each in wanted.items()}
        self.runs += 1
        return MemoryRun(self.root / f"run{self.runs}", inputs, **options)

    def train(self, cell, **options):
        run = self.run(cell, **options)
        return run, WORKLOADS[cell.workload].train(cell, run)

    def recipe(self, cell, **options):
        run = self.run(cell, **options)
        items = load_split(run.inputs["split"], cell.fold).train
        return RECIPES[cell.workload](cell, run, Prepared(run.data), items)


def distance(found, expected):
    """Relative, over lists of tensors."""
    found, expected = (
        torch.cat([each.detach().flatten().double() for each in side]) for side in (found, expected)
    )
    return float((found - expected).norm() / expected.norm())
