"""Made-up pictures with known masks, for the demo and for benchmarks. They show nothing real."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_TISSUE = (172, 98, 88)
_LESIONS = ((232, 204, 130), (84, 62, 150), (96, 176, 132))


def generate(
    random: np.random.Generator, size: int, classes: int
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Uneven blobs on a mottled ground, and their class indices."""

    def mottle(cells: int) -> NDArray[np.float32]:
        coarse = Image.fromarray(random.normal(size=(cells, cells)).astype(np.float32))
        return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))

    y, x = np.mgrid[:size, :size] / size
    colours = np.full((size, size, 3), _TISSUE, np.float64)
    mask = np.zeros((size, size), np.uint8)
    for lesion in random.permutation(max(classes, 2)) % classes:
        centre, radii = random.uniform(0.2, 0.8, 2), random.uniform(0.13, 0.24, 2)
        inside = np.hypot((y - centre[0]) / radii[0], (x - centre[1]) / radii[1]) + 0.14 * mottle(5) < 1
        colours[inside], mask[inside] = _LESIONS[lesion], lesion + 1
    colours *= (random.uniform(0.85, 1.1) + 0.07 * mottle(4) + 0.04 * mottle(16))[..., None]
    return (colours + random.normal(0, 6, colours.shape)).clip(0, 255).astype(np.uint8), mask


def write_pairs(folder: Path, count: int, size: int = 64, classes: int = 1, seed: int = 0) -> None:
    """Layout `pairs`. Masks are black and white for one class, and hold class indices for two or three."""
    for side in ("images", "masks"):
        (folder / side).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        image, mask = generate(np.random.default_rng([seed, index]), size, classes)
        Image.fromarray(image).save(folder / "images" / f"generated-{index:03}.png")
        Image.fromarray(mask * np.uint8(255 if classes == 1 else 1)).save(
            folder / "masks" / f"generated-{index:03}.png"
        )
