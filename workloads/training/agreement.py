"""Compares a faster step with the eager one on a cell's first batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle, islice

import torch
from torch import Tensor

from workloads.training.recipe import Recipe, copies, live_buffers, overwrite

Effects = dict[str, Tensor]

STEPS = 2  # the second shows that the first one's update was used
ROUNDING = {"bf16": 2.0**-8, "fp32": 2.0**-11}  # convolutions in fp32 use TensorFloat-32
NOISE_ALLOWED = 3.0
ALWAYS_ALLOWED = {"losses": 0.01, "gradients": 0.03, "updates": 0.1, "statistics": 0.01}


class Mismatch(Exception):
    pass


class Trial:
    """How far two correct steps may differ depends on the model: a deep one amplifies rounding.

    So the eager step is taken twice, once with its weights disturbed as rounding would disturb them,
    and a faster step may differ from the first by a few times as much as the second does.
    """

    def __init__(self, recipe: Recipe, epoch: int, eager: Callable[[Tensor], Tensor]) -> None:
        self.recipe, self._device = recipe, recipe.network.device
        first = next(iter(recipe.batches(epoch)))
        self.batches = list(islice(cycle([first, first.roll(1, 0)]), STEPS))
        self._tensors = recipe.state()
        self._start = copies(self._tensors)
        self._generator = torch.default_generator
        if self._device.type == "cuda":
            self._generator = torch.cuda.default_generators[self._device.index]
        self._random = self._generator.get_state()
        self._watched: dict[str, Sequence[Tensor]] = {
            "gradients": [mean for each in recipe.optimizers for mean in each.means],
            "updates": [param for each in recipe.optimizers for param in each.params],
            "statistics": [
                buffer for each in recipe.optimizers for buffer in live_buffers(each.module) if buffer.ndim
            ],
        }
        recipe.begin(epoch)
        self._expected = self._effects(eager)
        self.undo()
        self._disturb()
        self._noise = self._distances(self._effects(eager))
        self.undo()

    def undo(self) -> None:
        overwrite(self._tensors, self._start)
        self._generator.set_state(self._random)

    def verify(self, step: Callable[[Tensor], Tensor], refresh: Callable[[], None]) -> None:
        """Raises Mismatch. `refresh` tells the step that the weights were changed behind its back."""
        self.undo()
        refresh()
        distances = self._distances(self._effects(step))
        self.undo()
        refresh()
        for name, found in distances.items():
            for distance, noise in zip(found, self._noise[name], strict=True):
                allowed = ALWAYS_ALLOWED[name] + NOISE_ALLOWED * noise
                if not distance <= allowed:
                    raise Mismatch(
                        f"{name} differ from the eager step's by {distance:.1%}, over {allowed:.1%}"
                    )

    @torch.no_grad()
    def _disturb(self) -> None:
        generator = torch.Generator(self._device).manual_seed(0)
        size = ROUNDING[self.recipe.network.precision]
        for param in self._watched["updates"]:
            param.mul_(torch.empty_like(param).uniform_(1 - size, 1 + size, generator=generator))

    def _flat(self) -> Effects:
        return {
            name: torch.cat([tensor.detach().flatten().float() for tensor in tensors])
            for name, tensors in self._watched.items()
            if tensors
        }

    def _effects(self, step: Callable[[Tensor], Tensor]) -> Effects:
        before = self._flat()
        losses = torch.cat([step(rows).clone() for rows in self.batches])
        return {"losses": losses} | {name: after.sub_(before[name]) for name, after in self._flat().items()}

    def _distances(self, effects: Effects) -> dict[str, tuple[float, float]]:
        """Relative to the eager step: the size of the difference, and the difference in size."""
        distances = {}
        for name, expected in self._expected.items():
            size = float(expected.norm())
            apart, resized = float(effects[name].dist(expected)), abs(float(effects[name].norm()) - size)
            distances[name] = (apart / (size or 1.0), resized / (size or 1.0))
        return distances
