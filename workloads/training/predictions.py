"""Test predictions at the training size, a bit per pixel and class. Needs NumPy alone."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PREDICTIONS = "predictions.npz"
SCORES = "scores.parquet"  # beside them


def pack(masks: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Training sizes are multiples of 8, so no row needs padding."""
    return np.packbits(masks, axis=-1)


def unpack(packed: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.unpackbits(packed, axis=-1).view(np.bool_)


def save_predictions(path: Path, indices: NDArray[np.int64], packed: NDArray[np.uint8]) -> None:
    np.savez_compressed(path, indices=indices, packed=packed)


def load_predictions(path: Path) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Indices into the prepared dataset, and masks (n, lesion classes, H, W)."""
    with np.load(path) as stored:
        return stored["indices"], unpack(stored["packed"])
