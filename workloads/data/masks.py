"""A mask file's pixels, and which of their values are labels rather than noise or soft edges."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from workloads.data.images import open_picture
from workloads.data.samples import BadFile

FAINT = 32  # JPEG noise stays within this of black and of white
BRIGHT = 256 - FAINT
WHITE = 0xFFFFFF
MAX_VALUES = 256


@dataclass(frozen=True)
class Look:
    """What one mask says about how the dataset's masks are to be read. Values leave out 0."""

    path: Path
    kind: str  # grey, palette or colour
    lossy: bool
    values: frozenset[int]
    labels: frozenset[int]  # the values that mark regions of their own
    has_zero: bool
    speckled: bool  # faint and scattered: an empty JPEG mask that was saved again as PNG
    smudged: bool  # mostly white, with faint values that mark nothing
    palette: tuple[tuple[int, int], ...]  # (index, colour) for those in use


@dataclass(frozen=True, eq=False)
class MaskPixels:
    path: Path
    kind: str
    codes: NDArray[Any]  # grey levels, palette indices, or colours as 0xRRGGBB
    lossy: bool = False
    palette: dict[int, int] = field(default_factory=dict)

    @cached_property
    def counts(self) -> dict[int, int]:
        if self.codes.dtype == np.uint8:
            return {value: n for value, n in enumerate(Image.fromarray(self.codes).histogram()) if n}
        values, counts = np.unique(self.codes, return_counts=True)
        return dict(zip(values.tolist(), counts.tolist(), strict=True))

    def colours(self) -> NDArray[Any]:
        if self.kind == "palette":
            table = np.array([self.palette.get(index, 0) for index in range(256)], np.uint32)
            return np.asarray(table[self.codes])
        return self.codes if self.kind == "colour" else self.codes.astype(np.uint32) * 0x010101

    def foreground(self) -> NDArray[np.bool_]:
        """Read as black and white, whatever 'white' is in this file."""
        if self.kind == "palette":
            return np.asarray(self.colours() != 0 if self.reordered else self.codes != 0)
        levels = self.codes
        if self.kind == "colour":
            levels = np.maximum(np.maximum(levels >> 16, (levels >> 8) & 255), levels & 255).astype(np.uint8)
        top = int(levels.max())
        if BRIGHT <= top <= 255:
            return levels > 127
        if top < FAINT:
            return np.zeros(levels.shape, bool) if self.lossy or (top > 1 and self.speckled) else levels > 0
        if self.kind == "grey" and top < 128 and not self.lossy and len(self.counts) > 2:
            return np.isin(levels, list(self.labels))  # none, if these are the remains of a resized speck
        return levels > top // 2

    @property
    def reordered(self) -> bool:
        """PNG optimisers reorder a palette, after which only its colours mean anything."""
        black = [index for index, colour in self.palette.items() if colour == 0]
        return self.palette.get(0) == WHITE or (bool(black) and 0 not in black and 0 in self.palette)

    @cached_property
    def speckled(self) -> bool:
        if self.kind != "grey" or not 0 < max(self.counts) < FAINT:
            return False
        inner = np.count_nonzero(_agrees_with_neighbours(self.codes, or_zero=False))
        return bool(4 * inner < np.count_nonzero(self.codes))

    @cached_property
    def labels(self) -> frozenset[int]:
        values = self.counts.keys() - {0}
        if self.kind == "palette" or (len(values) < 2 and not self.lossy):
            return frozenset(values)
        codes = self.codes
        if self.kind == "colour" and self.lossy:
            codes = (codes & 0x808080) // 0x80 * 0xFF  # the nearest corner of the colour cube
            values = set(np.unique(codes).tolist()) - {0}
        elif self.kind == "grey" and max(values, default=0) < 256:
            bright = {value for value in values if value >= BRIGHT}
            if self.lossy or len(bright) > 1:
                middle = {value for value in values if FAINT <= value < BRIGHT}
                return frozenset(_regions(codes, middle, self.lossy) | ({255} if bright else set()))
            if not bright and max(values) < FAINT:
                return frozenset(values)
            return frozenset(_regions(codes, values - bright, False) | bright)
        return frozenset(_regions(codes, values, self.lossy))

    def look(self) -> Look:
        values = frozenset(sorted(self.counts.keys() - {0})[: MAX_VALUES + 1])
        strays = [value for value in values - self.labels if value < FAINT]
        smudged = len(strays) > 2 and 2 * self.counts.get(255, 0) > self.codes.size - self.counts.get(0, 0)
        facts = (0 in self.counts, self.speckled, smudged, tuple(self.palette.items()))
        return Look(self.path, self.kind, self.lossy, values, self.labels, *facts)


def read_mask(path: Path, *, exif: bool = True, white: bool = False) -> MaskPixels:
    """With `white`, the mask is expected to be white on black, and a JPEG's colour need not be decoded."""
    picture = open_picture(path, exif=exif, grey=white)
    lossy = picture.format in ("JPEG", "MPO") or picture.info.get("compression") == "jpeg"
    if white and lossy:
        codes = np.asarray(picture.convert("L") if picture.mode != "L" else picture)
        return MaskPixels(path, "grey", codes, lossy) if codes.max() >= BRIGHT else read_mask(path, exif=exif)
    if picture.mode == "P":
        return _from_palette(path, picture)
    if picture.mode[0] in "IF":
        return MaskPixels(path, "grey", _from_deep(path, np.asarray(picture)))
    if picture.mode in ("1", "L"):
        return MaskPixels(
            path, "grey", np.asarray(picture.convert("L") if picture.mode == "1" else picture), lossy
        )
    if picture.has_transparency_data:
        picture = _without_alpha(picture.convert("RGBA"))
    red, green, blue = map(np.asarray, (picture if picture.mode == "RGB" else picture.convert("RGB")).split())
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return MaskPixels(path, "grey", red, lossy)
    brightest = np.maximum(np.maximum(red, green), blue)
    if lossy and (brightest - np.minimum(np.minimum(red, green), blue)).max() < 2 * FAINT:
        return MaskPixels(path, "grey", brightest, lossy)
    return MaskPixels(path, "colour", (red.astype(np.uint32) << 8 | green) << 8 | blue, lossy)


def _from_palette(path: Path, picture: Image.Image) -> MaskPixels:
    indices = np.asarray(picture)
    table = np.zeros((256, 3), np.uint8)
    entries = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)
    table[: len(entries)] = entries
    used = {index: int.from_bytes(table[index]) for index, count in enumerate(picture.histogram()) if count}
    # A black-and-white or smooth mask may be stored with a palette; a few greys may be class indices.
    greys = set(table[:, 0].tolist())
    if (
        (table == table[:, :1]).all()
        and len(set(used.values())) == len(used)
        and (greys == {0, 255} or len(greys) > 16 or used.get(0))
    ):
        return MaskPixels(path, "grey", table[:, 0][indices])
    return MaskPixels(path, "palette", indices, palette=used)


def _from_deep(path: Path, values: NDArray[Any]) -> NDArray[Any]:
    """Small labels are kept as they are, and 16-bit white becomes 255."""
    if not np.isfinite(values).all() or values.min() < 0:
        raise BadFile(path, "a mask with negative or undefined values")
    top = values.max()
    if values.dtype.kind == "f" and top <= 1 and (values % 1).any():
        return np.asarray(np.rint(values * 255), np.uint8)
    whole = values.astype(np.uint32)
    if BRIGHT << 8 <= top <= 0xFFFF or (top <= 0xFFFF and not (whole % 257).any()):
        return np.asarray(whole >> 8, np.uint8)
    return whole.astype(np.uint8) if top < 256 else whole


def _without_alpha(picture: Image.Image) -> Image.Image:
    """An opaque alpha channel says nothing. Otherwise it hides pixels, or is itself the mask."""
    alpha, colour = picture.getchannel("A"), picture.convert("RGB")
    levels = np.asarray(alpha)
    plain = colour.getcolors(1) is not None
    if levels.min() == levels.max():
        return alpha if plain and not levels.any() else colour
    shown = np.asarray(colour) * (levels > levels.max() // 2)[..., None]
    return Image.fromarray(shown) if shown.any() else alpha


def _agrees_with_neighbours(codes: NDArray[Any], *, or_zero: bool) -> NDArray[np.bool_]:
    """Marked pixels whose four neighbours have the same value or, if allowed, none."""
    padded, agrees = np.pad(codes, 1, mode="edge"), codes != 0
    for neighbour in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        agrees &= (neighbour == codes) | (neighbour == 0) if or_zero else neighbour == codes
    return np.asarray(agrees)


def _regions(codes: NDArray[Any], candidates: set[int], lossy: bool) -> set[int]:
    """The candidates that fill areas or draw lines. A soft edge's values always border on one another."""
    if not candidates:
        return set()
    values, own = np.unique(codes[_agrees_with_neighbours(codes, or_zero=not lossy)], return_counts=True)
    ample = [
        (value, n)
        for value, n in zip(values.tolist(), own.tolist(), strict=True)
        if value in candidates and n >= 9
    ]
    if len(ample) > MAX_VALUES:
        return {value for value, _ in ample}
    return {value for value, n in ample if 4 * n >= np.count_nonzero(codes == value)}
