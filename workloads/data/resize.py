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
BAND = 8  # output rows per product: few enough that its input stays in the cache and is mostly used


def resize_smooth(planes: NDArray[np.uint8], size: int, kernel: Filter) -> NDArray[np.uint8]:
    """(channels, H, W) to (channels, size, size)."""
    channels, height, width = planes.shape
    if height == width == size:
        return planes
    lower = np.empty((channels, size, width), np.float32)
    for output, source, weights in _bands(height, size, kernel):
        np.matmul(weights, planes[:, source].astype(np.float32), out=lower[:, output])
    columns = np.rint(lower, out=lower).reshape(-1, width)
    square = np.empty((channels * size, size), np.float32)
    for output, source, weights in _bands(width, size, kernel):
        np.matmul(columns[:, source], weights.T, out=square[:, output])
    return np.rint(square, out=square).clip(0, 255, out=square).astype(np.uint8).reshape(-1, size, size)


def resize_nearest(planes: NDArray[Scalar], height: int, width: int) -> NDArray[Scalar]:
    """Of the last two axes. Each output pixel takes the value under its centre."""
    for axis, size in ((-2, height), (-1, width)):
        planes = planes.take((2 * np.arange(size) + 1) * planes.shape[axis] // (2 * size), axis)
    return planes


@lru_cache(maxsize=512)
def _bands(length: int, size: int, kernel: Filter) -> list[tuple[slice, slice, NDArray[np.float32]]]:
    """For each band: its output rows, the input rows that they depend on, and the weights."""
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
    steps = np.diff(running, axis=1, prepend=np.float32(0))
    return [
        (slice(first, first + BAND), slice(start, start + span), steps[first : first + BAND])
        for first, start in zip(range(0, size, BAND), starts.tolist(), strict=True)
    ]
