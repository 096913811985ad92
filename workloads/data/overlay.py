"""Masks as colours on a picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor


def class_colour(number: int) -> tuple[int, ...]:
    """For lesion classes counted from 0. Steps of the golden angle keep neighbours apart."""
    return ImageColor.getrgb(f"hsv({(120 + 137 * number) % 360}, 100%, 100%)")


def tinted(image: Image.Image, masks: NDArray[np.bool_]) -> Image.Image:
    """A copy of an RGB image with each of the masks (lesion classes, H, W) half covered by its colour."""
    image = image.copy()
    for number, mask in enumerate(masks):
        if mask.any():
            image.paste(class_colour(number), mask=Image.fromarray(mask * np.uint8(128)))
    return image
