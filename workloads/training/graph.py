"""A whole training step, from gathering the batch to the last update, replayed as one CUDA graph."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor

from workloads.training.adam import Adam
from workloads.training.recipe import Recipe


class GraphStep:
    """Building one takes real steps, which the caller must undo before it calls `refresh`."""

    def __init__(self, recipe: Recipe, rows: Tensor) -> None:
        self._recipe, self._rows = recipe, rows.clone()
        self._halves = {}
        if recipe.network.precision == "bf16":
            from workloads.training.half_weights import HalfWeights

            self._halves = {optimizer: HalfWeights(optimizer) for optimizer in recipe.optimizers}
        self._graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with ExitStack() as stack:
            stack.callback(stream.synchronize)  # even after an error, nothing may land once it is undone
            stack.enter_context(torch.cuda.stream(stream))
            for halves in self._halves.values():
                stack.enter_context(halves.installed())
            self._step()  # compiles kernels and chooses algorithms
            with _nothing_on_the_host():
                self._step()
            with torch.cuda.graph(self._graph, stream=stream):
                self._losses = self._step()
        for halves in self._halves.values():
            halves.publish_addresses()

    def __call__(self, rows: Tensor) -> Tensor:
        if len(rows) < len(self._rows):
            # Once an epoch. The host is ahead of the device by then, so these launches cost little.
            losses = self._recipe.step(rows, Adam.minimise)
            self.refresh()
            return losses
        self._rows.copy_(rows)
        self._graph.replay()
        return self._losses

    def refresh(self) -> None:
        """Call after anything but a replay has changed the weights."""
        for halves in self._halves.values():
            halves.refresh()

    def _step(self) -> Tensor:
        def minimise(optimizer: Adam, loss: Tensor) -> None:
            self._halves.get(optimizer, optimizer).minimise(loss)

        return self._recipe.step(self._rows, minimise)


@contextmanager
def _nothing_on_the_host() -> Iterator[None]:
    """Refuses a step that waits for the device or draws on the host: a graph would freeze the outcome."""

    def generators() -> str:
        return repr((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))

    before = generators()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
    if generators() != before:
        raise RuntimeError("the model draws random numbers on the host")
