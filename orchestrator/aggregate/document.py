"""What a report is made of. All text is plain: each format escapes it in its own way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isclose, isfinite, nan
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

TOO_FEW = "not enough runs"
ABSENT = "–"


@dataclass(frozen=True)
class Value:
    """A table's cell. People read `text` and `remark`; the CSV holds `number`, `sd` and `n`."""

    text: str = ABSENT
    number: float = nan
    sd: float = nan
    n: int | None = None
    remark: str = ""
    bold: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.remark}".rstrip()


@dataclass(frozen=True)
class Column:
    """Neighbouring columns with one `group` share a heading."""

    title: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


Row = Sequence[Value | str]


@dataclass(frozen=True)
class Table:
    """Shown on the page and saved as tables/WORKLOAD-NAME.csv, .md and .tex."""

    name: str
    title: str
    columns: Sequence[Column | str]
    rows: Sequence[Row]
    note: str = ""
    grouped: bool = False  # rows with the same first cell form a block, and it is shown once
    folded: bool = False  # the page shows it on a click


@dataclass(frozen=True)
class Figure:
    """Shown on the page and saved as figures/WORKLOAD-NAME.pdf and .png. `draw` fills an empty figure."""

    name: str
    caption: str
    draw: Callable[[Canvas], None]
    inches: tuple[float, float] = (7.0, 4.0)
    photographic: bool = False  # the page holds it as JPEG


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and figures. Empty blocks and sections are left out."""

    title: str
    blocks: Sequence[Block | None]


def spec_for(x: float) -> str:
    """A format that shows about four digits."""
    size = abs(x)
    if size >= 1e7 or 0 < size < 1e-4:
        return ".2e"
    if 0 < size < 1e-3:
        return ".5f"
    return ".4f" if size < 10 else ".2f" if size < 1e4 else ".0f"


def number(x: float | None, spec: str = "", otherwise: str = ABSENT) -> Value:
    if x is None or not isfinite(x):
        return Value(otherwise)
    return Value(format(x, spec or spec_for(x)), x)


def p_value(p: float, otherwise: str = TOO_FEW) -> Value:
    return Value("< 0.001", p) if p < 0.001 else number(p, ".3f", otherwise)


def interval(low: float, high: float, spec: str = "") -> Value:
    if not isfinite(low + high):
        return Value(TOO_FEW)
    spec = spec or spec_for(max(abs(low), abs(high)))
    return Value(f"[{low:{spec}}, {high:{spec}}]")


def bold_best(values: Sequence[Value], lower_is_better: bool = False) -> list[Value]:
    """Marks the best value and its ties, unless there is nothing worse to compare it with."""
    numbers = [value.number for value in values if isfinite(value.number)]
    if not numbers or isclose(min(numbers), max(numbers)):
        return list(values)
    best = min(numbers) if lower_is_better else max(numbers)
    return [replace(value, bold=True) if isclose(value.number, best) else value for value in values]


def route(source: str, target: str) -> str:
    """Where runs were trained, and scored if that is elsewhere."""
    return source if source == target else f"{source} → {target}"


def p_phrase(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"
