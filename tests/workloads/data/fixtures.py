"""Small datasets written by the tests, and a short way to read them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from orchestrator.contract import BadInput, DatasetSpec
from orchestrator.planning.files import LocalFiles
from tests.support import FolderBuilder
from workloads.data.inputs import arrays_input, identify, originals_input, split_input
from workloads.data.prepared import Originals, Prepared, load_split

HEIGHT, WIDTH = 40, 48


def picture(seed, shape=(HEIGHT, WIDTH, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def box(top=8, left=8, height=10, width=12, value=255):
    """By default, 120 pixels."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : top + height, left : left + width] = value
    return mask


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes | str):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path, **options)
    return path


def with_palette(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette([part for colour in colours for part in colour])
    return image


def write_pairs(root, masks=3, images="images", folder="masks", suffix=".png", first=0):
    """`masks` is a list, or how many plain boxes."""
    for index, mask in enumerate([box()] * masks if isinstance(masks, int) else masks, first):
        save(root / images / f"{index}.png", picture(index))
        save(root / folder / f"{index}{suffix}", mask)
    return root


def shape(label, points=((8, 8), (19, 17)), kind="rectangle", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


def annotate(path, shapes, seed=0, **fields):
    """An annotation, and its picture unless `seed` is None."""
    if seed is not None:
        save(path.with_suffix(".png"), picture(seed))
    plain = {"imagePath": f"{path.stem}.png", "imageData": None, "imageHeight": HEIGHT, "imageWidth": WIDTH}
    return save(path, json.dumps({"shapes": shapes, **plain, **fields}, ensure_ascii=False))


class Loaded(FolderBuilder):
    """A dataset taken through the same steps as a sweep's, and its own `Builder`."""

    def __init__(self, path, name="mine", /, **options):
        self.dataset = identify(DatasetSpec(name, path, options), LocalFiles(Path()))
        self._store = tempfile.TemporaryDirectory()
        super().__init__(self._store.name)

    def progress(self, done, total):
        assert 0 < done <= total

    def arrays(self, size=32, style="ugi"):
        return Prepared(self.need(arrays_input(self.dataset, size, style)))

    def originals(self):
        return Originals(self.need(originals_input(self.dataset)))

    def folds(self, folds, validation=False):
        arrays = arrays_input(self.dataset, 32, "ugi")
        folder = self.need(split_input(self.dataset, arrays, folds=folds, validation=validation, seed=0))
        return [load_split(folder, fold) for fold in range(folds or 1)]

    def pixels(self):
        """id -> class -> count at full size, for the classes present."""
        full = self.originals()
        counts = (
            zip(full.classes, full.mask(i).sum(axis=(1, 2)).tolist(), strict=True) for i in range(len(full))
        )
        return {name: {label: n for label, n in own if n} for name, own in zip(full.ids, counts, strict=True)}

    def areas(self):
        return [sum(own.values()) for own in self.pixels().values()]

    def groups(self):
        return dict(zip(self.arrays().ids, self.arrays().groups, strict=True))

    def skipped(self):
        return {finding.path.name: finding.reason for finding in self.dataset.skipped}


def refused(path, name="mine", /, **options):
    """The message with which the dataset is refused."""
    with pytest.raises(BadInput) as caught:
        Loaded(path, name, **options).arrays()
    return str(caught.value)
