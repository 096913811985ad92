"""One sample's picture and classes, at their own size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from workloads.data.borders import inside_borders
from workloads.data.images import channels_of, grey_or_rgb, open_picture, pixel_hash
from workloads.data.layouts.labelme import read_annotation
from workloads.data.masks import Look, MaskPixels, read_mask
from workloads.data.options import Options, label_key
from workloads.data.samples import BadFile, Finding, Sample
from workloads.data.scheme import Scheme, value_key
from workloads.data.shapes import draw_shape, embedded_picture

Plane = NDArray[np.bool_]


@dataclass
class Decoded:
    id: str
    channels: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((1, 0, 0), np.uint8))
    pixel_hash: str = ""
    planes: dict[int, Plane] = field(default_factory=dict)  # by class; absent classes are left out
    overlaps: bool = False
    marked: set[str] = field(default_factory=set)  # the labels that mark any pixel
    looks: list[Look] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.channels.shape[1], self.channels.shape[2]

    def picture(self) -> Image.Image:
        bands = [Image.fromarray(plane) for plane in self.channels]
        return Image.merge("RGB", bands) if len(bands) == 3 else bands[0]

    def paint(self, lesion: int | None, region: Plane, overlapping: bool) -> None:
        """A later region covers earlier ones, unless classes may overlap. None paints background."""
        for other in self.planes.keys() - {lesion}:
            if (self.planes[other] & region).any():
                self.overlaps |= lesion is not None
                if lesion is None or not overlapping:
                    self.planes[other] = self.planes[other] & ~region
        if lesion is not None:
            self.planes[lesion] = self.planes[lesion] | region if lesion in self.planes else region

    def lesion(self) -> Plane:
        """Any class."""
        planes = list(self.planes.values()) or [np.zeros(self.size, bool)]
        return planes[0] if len(planes) == 1 else np.asarray(np.logical_or.reduce(planes))


def decode(sample: Sample, options: Options, scheme: Scheme, *, look: bool) -> Decoded:
    """Every file is tried, so that `problems` names all the wrong ones."""
    decoded = Decoded(sample.id)
    try:
        annotation = read_annotation(sample.annotation) if sample.annotation else None
        if annotation and sample.image == sample.annotation:
            picture = embedded_picture(sample.image, annotation["imageData"], exif=options.exif)
        else:
            picture = open_picture(sample.image, exif=options.exif)
        decoded.channels = channels_of(grey_or_rgb(picture))
        decoded.pixel_hash = pixel_hash(decoded.channels)
        if annotation and sample.annotation:
            _draw(sample.annotation, annotation, picture.size, scheme, decoded)
    except BadFile as error:
        decoded.problems.append(error.finding)
    # Where one pixel can have only one class, the later in the list of classes wins.
    for path, label in sorted(sample.masks, key=lambda mask: scheme.meanings.get(label_key(mask.label)) or 0):
        try:
            mask = read_mask(
                path, exif=options.exif, white=not look and scheme.reading in ("binary", "labels")
            )
            decoded.looks += [mask.look()] if look else []
            if decoded.pixel_hash:
                _check_size(path, mask.codes.shape[::-1], decoded.size[::-1], "mask")
                for lesion, region in _regions(mask, label_key(label), options, scheme, decoded.marked):
                    decoded.paint(lesion, region, scheme.overlapping)
        except BadFile as error:
            decoded.problems.append(error.finding)
    if options.crop_borders and not decoded.problems:
        _crop(sample, decoded)
    return decoded


def _regions(
    mask: MaskPixels, label: str, options: Options, scheme: Scheme, marked: set[str]
) -> Iterator[tuple[int, Plane]]:
    if scheme.reading in ("index", "colour"):
        codes = mask.colours() if scheme.reading == "colour" else mask.codes
        values = np.unique(codes).tolist() if codes is not mask.codes else mask.counts
        for value in values:
            if (lesion := scheme.meanings.get(value_key(value, scheme.reading))) is not None:
                yield lesion, codes == value
        return
    region = mask.codes != 0 if options.mask_values == "nonzero" else mask.foreground()
    if region.any():
        marked.add(label)
        if (lesion := scheme.meanings.get(label) if scheme.reading == "labels" else 0) is not None:
            yield lesion, region


def _draw(
    path: Path, annotation: dict[str, Any], size: tuple[int, int], scheme: Scheme, decoded: Decoded
) -> None:
    stated = (annotation.get("imageWidth") or size[0], annotation.get("imageHeight") or size[1])
    _check_size(path, stated, size, "annotation")
    for shape in annotation["shapes"]:
        label, region = label_key(shape["label"]), draw_shape(path, shape, size)
        if region.any():
            decoded.marked.add(label)
            # A label that is merely ignored leaves what lies beneath it; LabelMe's own two erase it.
            if scheme.meanings.get(label) is not None or label.strip("_") in ("background", "ignore"):
                decoded.paint(scheme.meanings.get(label), region, scheme.overlapping)


def _check_size(path: Path, size: tuple[Any, ...], image: tuple[int, ...], what: str) -> None:
    found, wanted = ([str(side).removesuffix(".0") for side in sides] for sides in (size, image))
    if found != wanted:
        hint = "; if it was drawn before EXIF rotation, set `exif: false`" if found[::-1] == wanted else ""
        raise BadFile(
            path,
            f"the {what}'s size is not its image's{hint}",
            f"{' × '.join(found)}, image {' × '.join(wanted)}",
        )


def _crop(sample: Sample, decoded: Decoded) -> None:
    rows, columns = inside_borders(decoded.channels)
    lesion = decoded.lesion()
    if 2 * np.count_nonzero(lesion[rows, columns]) < np.count_nonzero(lesion):
        decoded.problems.append(Finding(sample.image, "`crop_borders` would cut off most of its mask"))
    decoded.channels = decoded.channels[:, rows, columns]
    decoded.planes = {index: plane[rows, columns] for index, plane in decoded.planes.items()}
