"""Rotations and flips, for a whole batch on its device."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

ORIENTATIONS = 8


def orient(samples: Tensor, orientations: NDArray[np.int64]) -> Tensor:
    """Give each of (B, H, W, ...) one of the square's eight symmetries; 0 leaves it as it is."""
    turned = []
    for sample, orientation in zip(samples, orientations.tolist(), strict=True):
        flipped, turns = divmod(orientation, 4)
        turned.append((sample.flip(1) if flipped else sample).rot90(turns))
    return torch.stack(turned)


def draw_matrices(count: int, random: np.random.Generator) -> NDArray[np.float32]:
    """For each sample: a quarter turn, half the time a flip, and half the time any angle.

    A row is the flattened 2 × 2 matrix that takes an output pixel to its place in the input.
    """

    def rotations(angles: NDArray[np.float64]) -> NDArray[np.float64]:
        cos, sin = np.cos(angles), np.sin(angles)
        return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)

    turns = rotations(random.integers(4, size=count) * np.pi / 2).round()
    flips = np.array([np.eye(2), np.diag([-1, 1]), np.diag([1, -1])])
    chosen = random.choice(3, size=count, p=[0.5, 0.25, 0.25])
    angles = random.uniform(0, 2 * np.pi, count) * random.integers(2, size=count)
    matrices: NDArray[np.float64] = turns @ flips[chosen] @ rotations(angles)
    return matrices.reshape(count, 4).astype(np.float32)


def warp(pictures: Tensor, masks: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Apply `draw_matrices` to float pictures and masks (B, C, H, W). Uncovered corners become 0."""
    size = pictures.shape[-1]
    centres = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=pictures.device)
    columns = matrices.reshape(-1, 1, 1, 2, 2)
    grid = columns[..., 0] * centres.view(1, size, 1) + columns[..., 1] * centres.view(size, 1, 1)
    return (
        functional.grid_sample(pictures, grid, "bilinear", align_corners=False),
        functional.grid_sample(masks, grid, "nearest", align_corners=False),
    )
