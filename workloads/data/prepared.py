"""Reads the folders that preparing writes. They hold plain .npy, .npz and JSON files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Masks = NDArray[np.bool_]  # (lesion classes, H, W)

INDEX = "index.json"
IMAGES = "images.npy"
MASKS = "masks.npy"
FULL_SIZE_MASKS = "masks.npz"
SPLIT = "split.json"


class Described:
    """What is known of a dataset's samples at any training size. Lists have one entry per sample."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / INDEX).read_bytes())
        self.classes: list[str] = index["classes"]  # background is left out
        self.overlapping: bool = index["overlapping"]
        self.dihedral: bool = index["dihedral"]  # `gan` trains on all eight turns and flips
        self.crop_borders: bool = index.get("crop_borders", False)
        self.exif: bool = index.get("exif", True)
        self.ids: list[str] = index["ids"]
        self.groups: list[str] = index["groups"]
        self.strata: list[str] = index["strata"]
        self.pixel_hashes: list[str] = index["pixel_hashes"]
        self.original_sizes: list[tuple[int, int]] = [(height, width) for height, width in index["sizes"]]

    def __len__(self) -> int:
        return len(self.ids)


class Prepared(Described):
    """A dataset at one training size, as read-only memory maps.

    `images` is (N, H, W, 3). In the `gan` style, `masks` is (N, H, W) lesion coverage from 0 to 255.
    In the `ugi` style it is (N, H, W) class indices, or (N, C, H, W) of 0 and 1 where classes
    overlap; index or channel 0 is the background.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.images: NDArray[np.uint8] = np.load(folder / IMAGES, mmap_mode="r")
        self.masks: NDArray[np.uint8] = np.load(folder / MASKS, mmap_mode="r")


class Originals(Described):
    """A dataset's masks at their own sizes."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._packed = np.load(folder / FULL_SIZE_MASKS)

    def mask(self, index: int) -> NDArray[np.bool_]:
        """(lesion classes, H, W)."""
        width = self.original_sizes[index][1]
        return np.unpackbits(self._packed[str(index)], axis=-1, count=width).view(np.bool_)


class Split(NamedTuple):
    """Ascending indices into `Prepared`."""

    train: NDArray[np.int64]
    val: NDArray[np.int64]
    test: NDArray[np.int64]


def load_split(folder: Path, fold: int) -> Split:
    parts = json.loads((folder / SPLIT).read_bytes())["folds"][fold]
    return Split(*(np.array(parts[name], dtype=np.int64) for name in Split._fields))
