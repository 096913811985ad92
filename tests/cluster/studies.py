"""The smallest dataset that the built-in studies take."""

import numpy as np
from PIL import Image


def write_pictures(folder, seed=0):
    generator = np.random.default_rng(seed)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for number in range(8):
        mask = np.zeros((64, 64), np.uint8)
        mask[8 + number : 40, 16:48] = 255
        Image.fromarray(generator.integers(0, 256, (64, 64, 3), np.uint8)).save(
            folder / f"images/{number}.png"
        )
        Image.fromarray(mask).save(folder / f"masks/{number}.png")
