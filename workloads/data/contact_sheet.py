"""Pictures with their masks drawn over them: the quickest way to see a wrong pairing or threshold."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from orchestrator.contract import BadInput
from workloads.data.decode import Decoded
from workloads.data.overlay import class_colour

COLUMNS, TILES = 6, 36
SIDE, LINE, GAP = 224, 20, 6
_PAPER, _INK = (24, 24, 28), (232, 232, 232)
_CAPTION_LETTERS = 34


def tile(decoded: Decoded) -> Image.Image:
    height, width = decoded.size
    size = tuple(max(1, round(side * SIDE / max(height, width))) for side in (width, height))
    picture = decoded.picture().resize((size[0], size[1]), reducing_gap=2).convert("RGB")
    for lesion, plane in sorted(decoded.planes.items()):
        region = Image.fromarray(plane).convert("L").resize(picture.size, Image.Resampling.BOX)
        inside = np.asarray(region.filter(ImageFilter.MinFilter(3)))
        opacity = np.asarray(region) - inside + inside // 5
        picture.paste(class_colour(lesion), mask=Image.fromarray(opacity))
    framed = ImageOps.expand(ImageOps.pad(picture, (SIDE, SIDE), color=_PAPER), (0, 0, 0, LINE), _PAPER)
    caption = (
        decoded.id if len(decoded.id) <= _CAPTION_LETTERS else "..." + decoded.id[3 - _CAPTION_LETTERS :]
    )
    ImageDraw.Draw(framed).text((0, SIDE + 3), caption, _INK, ImageFont.load_default(12))
    return framed


def save_sheet(tiles: Sequence[Image.Image], classes: Sequence[str], path: Path) -> None:
    top = GAP + LINE * -(-len(classes) // COLUMNS) + GAP
    across, down = SIDE + GAP, SIDE + LINE + GAP
    sheet = Image.new("RGB", (GAP + COLUMNS * across, top + down * -(-len(tiles) // COLUMNS)), _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for lesion, name in enumerate(classes):
        x, y = GAP + lesion % COLUMNS * across, GAP + lesion // COLUMNS * LINE
        draw.rectangle((x, y + 2, x + 12, y + 14), class_colour(lesion))
        draw.text((x + 18, y), name[:28], _INK, font)
    for place, picture in enumerate(tiles):
        sheet.paste(picture, (GAP + place % COLUMNS * across, top + place // COLUMNS * down))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet.save(path, quality=90)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot save the contact sheet as {path}: {error}") from None
