"""What a study tells the one training loop."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from workloads.training.adam import Adam, Minimise
from workloads.training.bank import Bank
from workloads.training.network import Network
from workloads.training.params import TrainingParams


class Recipe(ABC):
    losses: ClassVar[Sequence[str]]  # what `step` returns
    compiles: ClassVar[bool]  # True: its shortcut is torch.compile, which only a long cell repays

    network: Network
    params: TrainingParams
    optimizers: Sequence[Adam]
    bank: Bank

    def __init__(self) -> None:
        self._seed = torch.initial_seed()

    @abstractmethod
    def rate(self, epoch: int) -> float:
        """The learning rate, with epochs counted from 0."""

    @abstractmethod
    def step(self, rows: Tensor, minimise: Minimise) -> Tensor:
        """Train on one of `batches`. It must do the same device work every time, and never wait for it."""

    @abstractmethod
    def use_shortcuts(self, wanted: bool) -> None:
        """Switch between plain PyTorch and this study's faster way to the same numbers."""

    def draws(self, count: int, random: np.random.Generator) -> NDArray[np.float32]:
        """Random numbers for augmentation, a row per sample."""
        return np.empty((count, 0), np.float32)

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.bank.keys) // self.params.batch_size)

    def begin(self, epoch: int) -> None:
        for optimizer in self.optimizers:
            optimizer.module.train()
            optimizer.rate.fill_(self.rate(epoch))

    def batches(self, epoch: int, skip: int = 0) -> Iterator[Tensor]:
        """An epoch's batches after the first `skip`. A row is a slot of the bank, and then its draws.

        They depend on the seed and the epoch alone, so a resumed cell meets the same ones.
        """
        random, size = np.random.default_rng([self._seed, epoch]), self.params.batch_size
        keys = random.permutation(self.bank.keys)
        draws, done = self.draws(len(keys), random), skip * size
        if done >= len(keys):
            return
        for slots in self.bank.windows(keys[done:]):
            rows = np.column_stack([slots, draws[done : done + len(slots)]]).astype(np.float32)
            yield from torch.from_numpy(rows).to(self.network.device).split(size)
            done += len(slots)

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        return [
            tensor
            for optimizer in self.optimizers
            for tensor in (*optimizer.params, *live_buffers(optimizer.module), *optimizer.state())
        ]


def live_buffers(module: nn.Module) -> list[Tensor]:
    """The saved buffers of the layers that train. A frozen encoder stays in evaluation mode."""
    saved = module.train().state_dict().keys()
    return [
        buffer
        for name, buffer in module.named_buffers()
        if name in saved and module.get_submodule(name.rpartition(".")[0]).training
    ]


def copies(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@torch.no_grad()
def overwrite(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """In place, because a captured graph knows tensors by their addresses."""
    for tensor, value in zip(tensors, values, strict=True):
        if tensor.shape != value.shape:
            raise ValueError("the checkpoint was made by a model of another shape; run with --redo")
        tensor.copy_(value)
