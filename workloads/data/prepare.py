"""Writes the folders that `prepared` reads."""

from __future__ import annotations

import json
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from workloads.data.decode import Decoded
from workloads.data.images import FILTERS, resize_channels
from workloads.data.prepared import FULL_SIZE_MASKS, IMAGES, INDEX, MASKS, SPLIT, Described
from workloads.data.resize import resize_nearest, resize_smooth
from workloads.data.samples import ImageDataset
from workloads.data.scheme import Scheme
from workloads.data.splits import make_folds, shuffled_groups
from workloads.data.survey import Progress, Survey, survey

if TYPE_CHECKING:
    from workloads.data.inputs import Style

Bytes = NDArray[np.uint8]


def resize_mask(decoded: Decoded, scheme: Scheme, size: int, style: Style) -> Bytes:
    """Classes are decided at full size first, so that resizing cannot invent one."""
    if style == "gan":
        if not decoded.planes:
            return np.zeros((size, size), np.uint8)
        return np.asarray(resize_smooth(decoded.lesion()[None] * np.uint8(255), size, FILTERS[style])[0])
    if scheme.overlapping:
        channels = np.zeros((len(scheme.classes) + 1, size, size), np.uint8)
        for lesion, plane in decoded.planes.items():
            channels[lesion + 1] = resize_nearest(plane, size, size)
        channels[0] = ~channels.any(axis=0)
        return channels
    indices = np.zeros((size, size), np.uint8)
    for lesion, plane in decoded.planes.items():
        indices[resize_nearest(plane, size, size)] = lesion + 1
    return indices


def write_arrays(dataset: ImageDataset, size: int, style: Style, folder: Path, progress: Progress) -> None:
    def reduce(decoded: Decoded, scheme: Scheme) -> tuple[Bytes, Bytes]:
        return resize_channels(decoded.channels, size, style), resize_mask(decoded, scheme, size, style)

    def store(results: Iterator[tuple[Bytes, Bytes]], scheme: Scheme) -> None:
        with (folder / IMAGES).open("wb") as images, (folder / MASKS).open("wb") as masks:
            for image, mask in results:
                _append(images, image, dataset.size)
                _append(masks, mask, dataset.size)

    _write_index(dataset, survey(dataset, reduce, store, progress), folder)


def write_originals(dataset: ImageDataset, folder: Path, progress: Progress) -> None:
    def reduce(decoded: Decoded, scheme: Scheme) -> bytes:
        height, width = decoded.size
        packed = np.zeros((len(scheme.classes), height, (width + 7) // 8), np.uint8)
        for lesion, plane in decoded.planes.items():
            packed[lesion] = np.packbits(plane, axis=-1)
        np.save(buffer := BytesIO(), packed)
        return buffer.getvalue()

    def store(results: Iterator[bytes], scheme: Scheme) -> None:
        with ZipFile(folder / FULL_SIZE_MASKS, "w") as archive:
            for index, packed in enumerate(results):
                archive.writestr(ZipInfo(f"{index}.npy"), packed, ZIP_DEFLATED, 1)

    _write_index(dataset, survey(dataset, reduce, store, progress), folder)


def write_split(
    dataset: ImageDataset, arrays: Path, folder: Path, folds: int, validation: bool, seed: int
) -> None:
    known = Described(arrays)
    groups = shuffled_groups(known.groups, known.strata, known.pixel_hashes, seed)
    made = make_folds(dataset, groups, folds, validation)
    (folder / SPLIT).write_text(json.dumps({"seed": seed, "ids": known.ids, "folds": made}))


def _append(file: BinaryIO, item: Bytes, count: int) -> None:
    """Writes a .npy file of `count` items one at a time."""
    if not file.tell():
        header = {"descr": "|u1", "fortran_order": False, "shape": (count, *item.shape)}
        np.lib.format.write_array_header_1_0(file, header)
    file.write(np.ascontiguousarray(item).data)


def _write_index(dataset: ImageDataset, found: Survey, folder: Path) -> None:
    first_classes = (
        found.scheme.classes[min(one.pixels)] if one.pixels else "no lesion" for one in found.facts
    )
    index = {
        "classes": found.scheme.classes,
        "overlapping": found.scheme.overlapping,
        "dihedral": dataset.dihedral,
        "crop_borders": dataset.options.crop_borders,
        "exif": dataset.options.exif,
        "ids": [sample.id for sample in dataset.samples],
        "groups": found.groups,
        "strata": [one.category or first for one, first in zip(dataset.samples, first_classes, strict=True)],
        "pixel_hashes": [one.pixel_hash for one in found.facts],
        "sizes": [one.size for one in found.facts],
    }
    (folder / INDEX).write_text(json.dumps(index))
