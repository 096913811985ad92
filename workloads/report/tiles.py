"""Pictures of masks, and sheets of such pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from workloads.data.prepared import Masks

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Picture = NDArray[np.uint8]  # (H, W, 3)
Colour = tuple[int, int, int]
TILE, GAP, CAPTION = 224, 8, 30  # pixels
ROWS_PER_SHEET = 8
WHITE, ORANGE = (255, 255, 255), (255, 176, 0)
CONFUSION: dict[str, Colour] = {
    "True positive": WHITE,
    "True negative": (0, 0, 0),
    "False positive": (20, 90, 255),
    "False negative": (255, 40, 20),
    "Wrong class": (240, 228, 66),
}
AGREEMENT: dict[str, Colour] = {
    "Under half of the seeds": (86, 120, 255),
    "Half or more": (0, 190, 150),
    "Every seed": (253, 231, 37),
}


def tile(picture: Picture, smooth: bool = False) -> Picture:
    how = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
    return np.array(Image.fromarray(picture).resize((TILE, TILE), how))


def confusion_map(truth: Masks, predicted: Masks) -> Picture:
    """A pixel with one class missed and another predicted in its place has the wrong class."""
    extra, missed = (predicted & ~truth).any(0), (truth & ~predicted).any(0)
    kinds = np.select([extra & missed, missed, extra, truth.any(0)], [4, 3, 2, 0], 1)
    return np.asarray(np.array(list(CONFUSION.values()))[kinds], dtype=np.uint8)


def truth_map(truth: Masks) -> Picture:
    return confusion_map(truth, truth)


def _region(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return tile(mask.astype(np.uint8)) > 0


def _tint(picture: Picture, mask: NDArray[np.bool_], colour: Colour, opacity: float) -> None:
    region = _region(mask)
    picture[region] = (1 - opacity) * picture[region] + opacity * np.array(colour)


def _outline(picture: Picture, masks: Masks, colour: Colour) -> None:
    """With a dark rim, so that it shows on any image."""
    region = _region(np.asarray(masks.any(0)))
    for reach, shade in ((2, (0, 0, 0)), (1, colour)):
        padded = np.pad(region, reach, mode="edge")
        around = [padded[y : y + TILE, x : x + TILE] for y in (0, 2 * reach) for x in (0, 2 * reach)]
        picture[np.any([shifted != region for shifted in around], axis=0)] = shade


def prediction_overlay(image: Picture, truth: Masks, predicted: Masks) -> Picture:
    picture = tile(image, smooth=True)
    _tint(picture, np.asarray(predicted.any(0)), ORANGE, 0.65)
    _outline(picture, truth, WHITE)
    return picture


def agreement_overlay(image: Picture, truth: Masks, seeds: Sequence[Masks]) -> Picture:
    """Over a grey image, so that colour means agreement and nothing else."""
    picture = tile(np.repeat(0.8 * image.mean(2, keepdims=True), 3, 2).astype(np.uint8), smooth=True)
    share = np.mean([predicted.any(0) for predicted in seeds], axis=0)
    levels = [(share > 0) & (share < 0.5), (share >= 0.5) & (share < 1), share == 1]
    for level, colour in zip(levels, AGREEMENT.values(), strict=True):
        _tint(picture, level, colour, 0.8)
    _outline(picture, truth, WHITE)
    return picture


@dataclass(frozen=True)
class Strip:
    """A row of a sheet. None leaves a gap."""

    label: str
    tiles: Sequence[Picture | None]
    captions: Sequence[str] = ()


def sheets(
    name: str, caption: str, headings: Sequence[str], strips: Sequence[Strip], key: Mapping[str, Colour]
) -> list[Figure]:
    """As many figures as the strips need."""
    parts = [strips[start : start + ROWS_PER_SHEET] for start in range(0, len(strips), ROWS_PER_SHEET)]
    names = [f"{name}-{number}" for number in range(1, len(parts) + 1)] if len(parts) > 1 else [name]
    return [_sheet(each, caption, headings, part, key) for each, part in zip(names, parts, strict=False)]


def _sheet(
    name: str, caption: str, headings: Sequence[str], strips: Sequence[Strip], key: Mapping[str, Colour]
) -> Figure:
    across, down = TILE + GAP, TILE + GAP + CAPTION * any(strip.captions for strip in strips)
    mosaic = np.full(
        (down * len(strips), across * max(len(strip.tiles) for strip in strips), 3), 255, np.uint8
    )
    for row, strip in enumerate(strips):
        for column, picture in enumerate(strip.tiles):
            mosaic[row * down :, column * across :][:TILE, :TILE] = 235 if picture is None else picture
    left, top, bottom = 0.34, 0.24 if headings else 0.04, 0.3  # inches
    width = min(style.WIDTH - left, 1.3 * mosaic.shape[1] / across)
    height = width * mosaic.shape[0] / mosaic.shape[1]
    inches = max(left + width, 5.4), top + height + bottom
    letters = int(17 * width * across / mosaic.shape[1])  # that fit across a tile

    def draw(canvas: Canvas) -> None:
        from matplotlib.patches import Patch

        canvas.set_layout_engine(None)
        axes = canvas.add_axes((left / inches[0], bottom / inches[1], width / inches[0], height / inches[1]))
        axes.imshow(mosaic, interpolation="none", aspect="auto")
        axes.set_axis_off()
        for column, heading in enumerate(headings):
            axes.text(
                column * across + TILE / 2,
                -GAP,
                style.short(heading, letters + 1),
                ha="center",
                va="bottom",
                size=7,
            )
        for row, strip in enumerate(strips):
            label = "\n".join(style.short(line, letters + 1) for line in strip.label.split("\n"))
            axes.text(
                -GAP, row * down + TILE / 2, label, ha="right", va="center", ma="center", rotation=90, size=7
            )
            for column, text in enumerate(strip.captions):
                place = column * across + TILE / 2, row * down + TILE + 5
                axes.text(*place, style.short(text, letters + 4), ha="center", va="top", size=6)
        patches = [
            Patch(facecolor=f"#{bytes(rgb).hex()}", edgecolor="#555555", lw=0.5) for rgb in key.values()
        ]
        canvas.legend(
            patches,
            list(key),
            loc="lower center",
            ncols=len(key),
            fontsize=7,
            columnspacing=1.2,
            handlelength=1.2,
        )

    return Figure(name, caption, draw, inches, photographic=True)
