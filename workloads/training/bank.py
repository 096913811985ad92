"""Keeps samples on the device, at addresses that never change."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workloads.data.prepared import Prepared

Keys = NDArray[np.int64]
Load = Callable[[Keys], Sequence[Tensor]]

LOADED_AT_ONCE = 32
# Of the whole GPU and not of what is free, so that a cell does not depend on its neighbours.
GPU_SHARE = 0.1
CPU_BYTES = 64 * 2**20  # the memory-mapped arrays behind a bank are already shared between cells


def room_on(device: torch.device) -> int:
    if device.type == "cuda":
        return int(GPU_SHARE * torch.cuda.get_device_properties(device).total_memory)
    return CPU_BYTES


def read_samples(data: Prepared, items: Keys, device: torch.device) -> tuple[Tensor, Tensor]:
    """Images and masks, as bytes."""
    return torch.from_numpy(data.images[items]).to(device), torch.from_numpy(data.masks[items]).to(device)


class Bank:
    """Holds `load(keys)` for all keys where they fit, and otherwise for those needed next."""

    def __init__(self, load: Load, keys: Keys, batch_size: int) -> None:
        self._load, self.keys = load, np.unique(keys)
        first = load(self.keys[:LOADED_AT_ONCE])
        fitting = room_on(first[0].device) // sum(part[0].nbytes for part in first)
        self._window = max(1, fitting // batch_size) * batch_size
        self.whole = self._window >= len(self.keys)
        rows = min(self._window, len(self.keys))
        self._stores = [part.new_empty((rows, *part.shape[1:])) for part in first]
        if self.whole:
            self._fill(self.keys)

    def _fill(self, keys: Keys) -> None:
        for start in range(0, len(keys), LOADED_AT_ONCE):
            parts = self._load(keys[start : start + LOADED_AT_ONCE])
            for store, part in zip(self._stores, parts, strict=True):
                store[start : start + len(part)] = part

    def windows(self, keys: Keys) -> Iterator[Keys]:
        """The slots of `keys`, in order and in whole batches. Each run of them is valid until the next."""
        if self.whole:
            yield np.searchsorted(self.keys, keys)
            return
        for start in range(0, len(keys), self._window):
            wanted = keys[start : start + self._window]
            self._fill(wanted)
            yield np.arange(len(wanted))

    def take(self, slots: Tensor) -> list[Tensor]:
        return [store.index_select(0, slots) for store in self._stores]
