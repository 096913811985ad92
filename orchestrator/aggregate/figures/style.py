"""The look that all figures share, and their rendering. Matplotlib is loaded on first use."""

from __future__ import annotations

import io
import warnings
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.output.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Okabe and Ito's palette. Line styles and markers repeat what the colour says.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F")
DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
MARKERS = "osD^vP*X"
INK, FAINT = "#222222", "#DDDDDD"
WIDTH = 7.0  # inches: two columns of a journal
MOST_PANELS = 24
DPI = 220
SETTINGS: Any = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # journals refuse Type 3
}
_CJK_FONTS = ("Droid Sans Fallback", "Arial Unicode MS", "Microsoft YaHei")  # for letters that DejaVu lacks
_WORDS = {"iou": "IoU", "dice": "Dice", "fg": "foreground", "val": "validation", "train": "training"}
_WORDS |= {word: word for word in ("test", "loss", "pixel", "accuracy", "error", "score")}


class Rendered(NamedTuple):
    pdf: bytes
    png: bytes


def render(figure: Figure) -> Rendered:
    from matplotlib import figure as figures
    from matplotlib import font_manager, style

    png, pdf = io.BytesIO(), io.BytesIO()
    installed = font_manager.fontManager.get_font_names()
    fonts = {"font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]}
    with style.context(["default", SETTINGS | fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the caption and the tables have the name
        canvas = figures.Figure(figsize=figure.inches, dpi=DPI, layout="constrained")
        figure.draw(canvas)
        if engine := canvas.get_layout_engine():  # once, where saving would draw each file twice
            engine.execute(canvas)
            canvas.set_layout_engine(None)
        canvas.savefig(png, format="png", dpi=DPI, pil_kwargs={"compress_level": 2})
        canvas.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
    return Rendered(pdf.getvalue(), png.getvalue())


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def short(text: str, most: int = 32) -> str:
    """Cut in the middle, since variants often differ only at the end."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def axis_title(metric: str) -> str:
    """`val_iou` as 'Validation IoU'. A name with any other word stays as its author wrote it."""
    words = [_WORDS.get(word, "") for word in metric.split("_")]
    title = " ".join(words)
    return title[0].upper() + title[1:] if all(words) else short(metric)


def grid_shape(count: int, across: int) -> tuple[int, int]:
    rows = ceil(count / across)
    return rows, ceil(count / rows)


def panels(canvas: Canvas, count: int, across: int) -> list[Axes]:
    rows, columns = grid_shape(count, across)
    grid = canvas.add_gridspec(rows, columns)
    return [canvas.add_subplot(grid[divmod(place, columns)]) for place in range(count)]


def legend_below(canvas: Canvas, handles: dict[str, Any], across: int = 4) -> None:
    if handles:
        labels = [short(label, 120 // across) for label in handles]
        canvas.legend(list(handles.values()), labels, loc="outside lower center", ncols=across)


def name_rows(axes: Axes, names: list[str], most: int) -> None:
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def size_of_rows(count: int, across: int, longest: int) -> tuple[float, float]:
    rows, columns = grid_shape(count, across)
    return WIDTH if columns > 1 else 5.0, 0.45 + rows * (0.55 + 0.17 * longest)
