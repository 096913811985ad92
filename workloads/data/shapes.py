"""Draws the shapes of a LabelMe annotation, as LabelMe's own export does."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from workloads.data.images import open_picture
from workloads.data.samples import BadFile

LINE_WIDTH = 10
POINT_RADIUS = 5
MAX_COORDINATE = 100_000
_LEAST_POINTS = {
    "polygon": 3, "rectangle": 2, "circle": 2, "line": 2, "linestrip": 2, "point": 1, "points": 1, "mask": 2,
    "oriented_rectangle": 4, "rotation": 4, "quadrilateral": 4, "cuboid": 8,
}  # fmt: skip


def embedded_picture(path: Path, encoded: object, *, exif: bool = True) -> Image.Image:
    try:
        content = base64.b64decode(str(encoded))
    except ValueError:
        raise BadFile(path, "a picture in it is not valid base64") from None
    return open_picture(path, content, exif=exif)


def draw_shape(path: Path, shape: Mapping[str, Any], size: tuple[int, int]) -> NDArray[np.bool_]:
    """`size` is (width, height)."""
    kind = str(shape.get("shape_type") or "polygon").lower()
    if kind not in _LEAST_POINTS:
        raise BadFile(path, "unknown shape_type", kind)
    try:
        points = [(float(x), float(y)) for x, y in shape["points"]]
    except (KeyError, TypeError, ValueError):
        raise BadFile(path, "a shape's points are not pairs of numbers", str(shape["label"])) from None
    if len(points) < _LEAST_POINTS[kind] or not all(
        abs(value) < MAX_COORDINATE for point in points for value in point
    ):
        raise BadFile(path, "a shape has too few points, or impossible ones", f"{kind} '{shape['label']}'")
    canvas = Image.new("1", size)
    draw = ImageDraw.Draw(canvas)
    xs, ys = zip(*points, strict=True)
    if kind == "rectangle":
        draw.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=1, outline=1)
    elif kind in ("circle", "point", "points"):
        radius = math.dist(*points[:2]) if kind == "circle" else POINT_RADIUS
        for x, y in points[:1] if kind == "circle" else points:
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill=1, outline=1)
    elif kind in ("line", "linestrip"):
        draw.line(points, fill=1, width=LINE_WIDTH)
    elif kind == "mask":
        patch = np.asarray(embedded_picture(path, shape.get("mask") or "").convert("L"))
        canvas.paste(Image.fromarray(patch > patch.max() // 2), (int(min(xs)), int(min(ys))))
    elif kind == "cuboid":  # its front and back faces, and the four between them
        sides = [[points[i], points[(i + 1) % 4], points[(i + 1) % 4 + 4], points[i + 4]] for i in range(4)]
        for face in (points[:4], points[4:8], *sides):
            draw.polygon(face, fill=1, outline=1)
    else:
        draw.polygon(points, fill=1, outline=1)
    return np.asarray(canvas.convert("L")) > 0
