"""The epoch loop of both studies."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from orchestrator.contract import Run
from workloads.training.recipe import Recipe, copies, live_buffers, overwrite
from workloads.training.scoring import Scorer
from workloads.training.stepping import choose_step

NOT_CURVES = ("empty_iou", "collapsed", "fg_iou_any")
Merit = Callable[[Mapping[str, float]], float]


@dataclass
class Position:
    """How far training has come. With the recipe's tensors, this is the checkpoint."""

    loss_sums: Tensor
    epoch: int = 0  # finished epochs
    steps: int = 0  # finished steps of the next one
    seconds: float = 0.0
    best_epoch: int = 0
    best_merit: float | None = None
    best_weights: list[Tensor] = field(default_factory=list)


class Loop:
    """Trains, scores `watched` after each epoch, and leaves the weights to be reported in the network.

    Those are the last epoch's, or with `merit` those of the first epoch at which it was highest.
    """

    def __init__(self, recipe: Recipe, run: Run, watched: Scorer, prefix: str, merit: Merit | None) -> None:
        self.recipe, self.run, self.watched, self.prefix, self.merit = recipe, run, watched, prefix, merit
        model = recipe.network.model
        self._weights = [
            *(param for param in model.parameters() if param.requires_grad),
            *live_buffers(model),
        ]
        self._tensors = recipe.state()
        self.at = Position(torch.zeros(len(recipe.losses)))
        if (saved := run.restore()) is not None:
            overwrite(self._tensors, saved.pop("tensors"))
            self.at = Position(**saved)
        self.at.loss_sums = self.at.loss_sums.to(recipe.network.device)
        self._began = time.monotonic() - self.at.seconds

    @property
    def seconds(self) -> float:
        """Spent on the epochs that count, over all attempts, with scoring and compiling."""
        return time.monotonic() - self._began

    def train(self) -> None:
        at, recipe, epochs = self.at, self.recipe, self.recipe.params.epochs
        step, description = choose_step(recipe, min(at.epoch, epochs - 1))
        self.run.note(step=description)
        while at.epoch < epochs:
            recipe.begin(at.epoch)
            for rows in recipe.batches(at.epoch, at.steps):
                at.loss_sums.add_(step(rows), alpha=len(rows))
                at.steps += 1
                self.beat()
                if self.run.stopping:
                    self.run.checkpoint(self._checkpoint)
            self._end_epoch()
            self.run.checkpoint(self._checkpoint)
        if at.best_weights:
            overwrite(self._weights, at.best_weights)
        self.run.note(best_epoch=at.best_epoch)

    def beat(self, _scored: int = 0) -> None:
        self.run.progress(
            self.at.epoch + self.at.steps / self.recipe.steps_per_epoch, self.recipe.params.epochs
        )

    def _end_epoch(self) -> None:
        at, recipe = self.at, self.recipe
        losses = dict(zip(recipe.losses, (at.loss_sums / len(recipe.bank.keys)).tolist(), strict=True))
        for name, value in losses.items():
            if not math.isfinite(value):
                raise FloatingPointError(f"{name} is {value} in epoch {at.epoch + 1}; try a lower lr")
        scores = self.watched.score(self.beat).averages()
        curves = {f"{self.prefix}_{name}": value for name, value in scores.items() if name not in NOT_CURVES}
        self.run.log(at.epoch + 1, losses | {"lr": recipe.rate(at.epoch)} | curves)
        at.epoch, at.steps = at.epoch + 1, 0
        at.loss_sums.zero_()
        if self.merit is None:
            at.best_epoch = at.epoch
        elif (merit := self.merit(scores)) > (-math.inf if at.best_merit is None else at.best_merit):
            at.best_epoch, at.best_merit, at.best_weights = at.epoch, merit, copies(self._weights)

    def _checkpoint(self) -> dict[str, Any]:
        return vars(self.at) | {"seconds": self.seconds, "tensors": [each.detach() for each in self._tensors]}
