"""Training as in the upper-endoscopy comparison."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orchestrator.contract import Cell, Run
from workloads.data.prepared import Prepared
from workloads.training.adam import Adam, Minimise
from workloads.training.augment import draw_matrices, warp
from workloads.training.bank import Bank, Keys, read_samples
from workloads.training.network import Card, as_pictures, place
from workloads.training.precision import settle_precision
from workloads.training.recipe import Recipe
from workloads.ugi.loss import dice_focal_loss
from workloads.ugi.network import UgiNetwork
from workloads.ugi.params import UgiParams

FIRST_CYCLE = 10  # epochs; each later cycle is twice as long
COMPILER_OPTIONS: dict[str, Any] = {
    "fallback_random": True,  # dropout must draw as in the eager step, or the two could not be compared
    "triton.autotune_pointwise": False,  # timings mislead on a shared GPU, and each candidate is compiled
}


class UgiRecipe(Recipe):
    losses = ("loss",)
    compiles = True
    network: UgiNetwork
    params: UgiParams

    def __init__(self, cell: Cell, run: Run, data: Prepared, items: Keys) -> None:
        super().__init__()
        self.params = params = UgiParams(**cell.params)
        card = Card(
            "ugi", cell.architecture, data.classes, params.image_size, data.overlapping, dict(cell.params)
        )
        self.network = UgiNetwork(card, run.inputs.get("weights"))
        self.network.precision = settle_precision(params.precision, run)
        place(self.network, run.device)
        self.optimizers = [Adam(self.network.model, weight_decay=params.weight_decay)]
        self.bank = Bank(lambda keys: read_samples(data, keys, self.network.device), items, params.batch_size)
        self._full_batch_loss: Callable[[Tensor, Tensor], Tensor] = self._loss

    def rate(self, epoch: int) -> float:
        """Cosine annealing with warm restarts, stepped once an epoch."""
        cycle = FIRST_CYCLE
        while epoch >= cycle:
            epoch, cycle = epoch - cycle, 2 * cycle
        return self.params.lr * (1 + math.cos(math.pi * epoch / cycle)) / 2

    def draws(self, count: int, random: np.random.Generator) -> NDArray[np.float32]:
        return draw_matrices(count, random)

    def use_shortcuts(self, wanted: bool) -> None:
        self._full_batch_loss = self._loss
        if wanted:
            from torch._inductor import config

            config.compile_threads = torch.get_num_threads()  # or each cell starts a process per core
            self._full_batch_loss = torch.compile(self._loss, dynamic=False, options=COMPILER_OPTIONS)

    def step(self, rows: Tensor, minimise: Minimise) -> Tensor:
        images, masks = self.bank.take(rows[:, 0].long())
        planes = masks[:, 1:] if self.network.overlapping else masks[:, None]
        pictures, planes = warp(as_pictures(images), planes.float(), rows[:, 1:])
        full = len(rows) == self.params.batch_size
        loss = (self._full_batch_loss if full else self._loss)(pictures, planes)
        minimise(self.optimizers[0], loss)
        return loss.detach().view(1)

    def _loss(self, pictures: Tensor, planes: Tensor) -> Tensor:
        """`planes` are class indices, or the lesion channels: in both, 0 is the background."""
        network = self.network
        if network.overlapping:
            target = torch.cat([1 - planes.amax(1, keepdim=True), planes], dim=1)
        else:
            target = network.truth(planes[:, 0], len(network.classes), overlapping=False)
        with network.autocast():
            outputs = network.model.outputs(network.normalise(pictures))
        losses = [weight * dice_focal_loss(logits, target, network.overlapping) for weight, logits in outputs]
        return torch.stack(losses).sum()
