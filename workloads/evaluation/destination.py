"""The folder that prediction writes: which files, and that none of them costs the user another."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from orchestrator.contract import BadInput
from workloads.data.overlay import class_colour, tinted
from workloads.data.tree import fold, scan
from workloads.training.network import Card

LEGEND = "prediction.json"


def find_pictures(images: Path, out: Path) -> dict[Path, str]:
    """Each picture with the name of its results: its place beneath `images`, less the extension."""
    if images.is_file():
        return {images: images.stem}
    root, results = scan(images), out.resolve()
    inside = images.resolve() in results.parents and (out / LEGEND).exists()
    paths = [path for path in root.all_pictures if not (inside and results in path.resolve().parents)]
    if not paths:
        raise BadInput(f"there is no picture in {images} or beneath it.")
    places = {path: path.relative_to(root.path) for path in paths}
    short = Counter(fold(str(place.with_suffix(""))) for place in places.values())
    # a.jpg and a.png keep their extensions, so that each has results of its own.
    names = {
        path: str(place if short[fold(str(place.with_suffix("")))] > 1 else place.with_suffix(""))
        for path, place in places.items()
    }
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise BadInput(f"two pictures in {images} would both give {name}.png; rename one.")
    return names


class Destination:
    def __init__(self, out: Path, card: Card) -> None:
        self.out, self.classes = out, list(card.classes)
        self.separate = card.overlapping and len(self.classes) > 1
        self.mask_folders = ["masks"]
        if self.separate:
            safe = [re.sub(r"[^\w-]+", "_", name) for name in self.classes]
            self.mask_folders = [f"masks/{number}-{name}" for number, name in enumerate(safe, 1)]

    def files(self, name: str) -> list[Path]:
        """The overlay, and then the masks."""
        masks = [self.out / folder / f"{name}.png" for folder in self.mask_folders]
        return [self.out / "overlays" / f"{name}.jpg", *masks]

    def open(self, pictures: Mapping[Path, str], cells: Sequence[str], overwrite: bool) -> None:
        """Refuse before anything is written, or else write the legend."""
        planned = [self.out / LEGEND, *(path for name in pictures.values() for path in self.files(name))]
        existing = [path for path in planned if path.exists()]
        inputs = {_identity(path) for path in pictures if path.exists()}
        if clash := next((path for path in existing if _identity(path) in inputs), None):
            raise BadInput(
                f"{clash} is one of the pictures to read, and would be overwritten. Choose another --out."
            )
        if existing and not (overwrite and (self.out / LEGEND).exists()):
            ours = ", or add --overwrite" if (self.out / LEGEND).exists() else ""
            raise BadInput(f"{existing[-1]} already exists. Choose another --out{ours}.")
        indexed = len(self.classes) > 1 and not self.separate
        classes = [
            {
                "name": name,
                "folder": self.mask_folders[number if self.separate else 0],
                "value": number + 1 if indexed else 255,
                "colour": class_colour(number),
            }
            for number, name in enumerate(self.classes)
        ]
        try:
            self.out.mkdir(parents=True, exist_ok=True)
            (self.out / LEGEND).write_text(json.dumps({"cells": cells, "classes": classes}, indent=2))
        except OSError as error:
            raise BadInput(f"cannot write to {self.out}: {error.strerror}") from error

    def write(self, name: str, image: Image.Image, masks: NDArray[np.bool_]) -> None:
        if self.separate or len(masks) == 1:
            pictures = [Image.fromarray(mask * np.uint8(255)) for mask in masks]
        else:
            pictures = [_indexed(masks)]
        for path, picture in zip(self.files(name), [tinted(image, masks), *pictures], strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=90, compress_level=3)  # each format takes its own setting


def _indexed(masks: NDArray[np.bool_]) -> Image.Image:
    """Class indices, with a palette so that they can be seen."""
    indices = np.zeros(masks.shape[1:], np.uint8)
    for index, mask in enumerate(masks, 1):
        indices[mask] = index
    picture = Image.fromarray(indices)
    picture.putpalette([0, 0, 0, *(level for number in range(len(masks)) for level in class_colour(number))])
    return picture


def _identity(path: Path) -> tuple[int, int]:
    """The same for a file under any name, link or letter case."""
    status = path.stat()
    return status.st_dev, status.st_ino
