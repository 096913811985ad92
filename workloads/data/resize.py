"""Pillow's bicubic and Lanczos filters as banded matrix products, which BLAS runs several times faster.

Weights are multiples of 2**-14 and pixels are whole numbers, so every partial sum is exact in float32.
The result is therefore the same on any processor, in whatever order BLAS adds.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Filter = Literal["bicubic", "lanczos"]
Scalar = TypeVar("Scalar", bound=np.generic)

WEIGHT_STEPS = 2**14
BAND = 16  # output rows per product: few enough that its input stays in the cache and is mostly used


def resize_smooth(pixels: NDArray[np.uint8], size: int, kernel: Filter) -> NDArray[np.uint8]:
    """(H, W) or (H, W, channels) to a square."""
    height, width = pixels.shape[:2]
    if height == width == size:
        return pixels
    columns = _resize_rows_and_transpose(pixels.reshape(height, -1), size, kernel)
    planes = _resize_rows_and_transpose(columns.reshape(width, -1), size, kernel).reshape(-1, size, size)
    resized = np.empty((size, size, len(planes)), np.uint8)
    for channel, plane in enumerate(planes):
        resized[..., channel] = plane
    return resized.reshape(size, size, *pixels.shape[2:])


def resize_nearest(plane: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """Each output pixel takes the value under its centre."""
    rows, columns = ((2 * np.arange(size) + 1) * length // (2 * size) for length in plane.shape)
    return plane.take(rows, axis=0).take(columns, axis=1)


def _resize_rows_and_transpose(
    rows: NDArray[np.uint8] | NDArray[np.float32], size: int, kernel: Filter
) -> NDArray[np.float32]:
    result = np.empty((rows.shape[1], size), np.float32)
    starts, weights = _bands(len(rows), size, kernel)
    for first, start in zip(range(0, size, BAND), starts, strict=True):
        source = rows[start : start + weights.shape[1]].astype(np.float32, copy=False)
        np.matmul(source.T, weights[first : first + BAND].T, out=result[:, first : first + BAND])
    np.rint(result, out=result)
    return result.clip(0, 255, out=result)


@lru_cache(maxsize=256)
def _bands(length: int, size: int, kernel: Filter) -> tuple[list[int], NDArray[np.float32]]:
    """The first input row of each band, and each output row's weights from there on."""
    scale = length / size
    stretch = max(scale, 1.0)
    reach = stretch * (2 if kernel == "bicubic" else 3)
    centres = (np.arange(size) + 0.5) * scale
    span = min(length, int((BAND - 1) * scale + 2 * reach) + 2)
    starts = (centres[::BAND] - reach).astype(int).clip(0, length - span)
    offsets = starts.repeat(BAND)[:size] + 0.5 - centres
    x = np.abs(offsets[:, None] + np.arange(span)) / stretch
    near = x < reach / stretch
    x = x[near]
    weights = np.zeros(near.shape)
    if kernel == "bicubic":
        weights[near] = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    else:
        weights[near] = np.sinc(x) * np.sinc(x / 3)
    # Rounding the running sum keeps each row's total at exactly 1, so flat areas stay flat.
    running = weights.cumsum(axis=1)
    running = np.rint(running * (WEIGHT_STEPS / running[:, -1:])).astype(np.float32) / WEIGHT_STEPS
    return starts.tolist(), np.diff(running, axis=1, prepend=np.float32(0))
