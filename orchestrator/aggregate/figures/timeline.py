"""Which cell ran where, and when."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.wording import count, sentences
from orchestrator.contract import Attempt, Cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

MOST_DEVICES = 64
Bar = tuple[float, float, Cell, Attempt]  # start, end


def _without_pauses(tries: Sequence[tuple[Cell, Attempt]]) -> tuple[list[Bar], list[float]]:
    """Bars on a clock that stops while nothing runs for long, and the times at which it stopped."""
    ended = sorted(((a.started, a.ended, c, a) for c, a in tries if a.ended is not None), key=lambda b: b[0])
    patience = max(60.0, 0.2 * max(end - start for start, end, *_ in ended))
    bars, pauses, skipped, latest = [], [], ended[0][0], ended[0][0]
    for start, end, cell, attempt in ended:
        if start - latest > patience:
            pauses.append(latest - skipped)
            skipped += start - latest
        latest = max(latest, end)
        bars.append((start - skipped, end - skipped, cell, attempt))
    return bars, pauses


def _lanes(bars: Sequence[Bar]) -> list[list[Bar]]:
    lanes: list[list[Bar]] = []
    for bar in bars:
        if (free := next((lane for lane in lanes if lane[-1][1] <= bar[0]), None)) is None:
            lanes.append(free := [])
        free.append(bar)
    return lanes


def timeline_figure(tries: Sequence[tuple[Cell, Attempt]]) -> Figure | None:
    if all(attempt.ended is None for _, attempt in tries):
        return None
    bars, pauses = _without_pauses(tries)
    devices = defaultdict(list)
    for bar in bars:
        devices[bar[3].host, bar[3].device].append(bar)
    rows = {device: _lanes(devices[device]) for device in sorted(devices)[:MOST_DEVICES]}
    span = max(max(bar[1] for bar in bars), 1e-3)
    unit, seconds = ("Hours", 3600) if span > 7200 else ("Minutes", 60) if span > 180 else ("Seconds", 1)
    by_model = len({(cell.workload, cell.model) for cell, _ in tries}) <= 6
    several = len({cell.workload for cell, _ in tries}) > 1
    lanes = sum(map(len, rows.values()))
    height = min(8.0, max(0.16 * len(rows), min(0.22 * lanes, 4.0), 0.5))

    def kind(cell: Cell, attempt: Attempt) -> str:
        if attempt.ending != "done":
            return ""
        return f"{cell.workload} " * several + cell.model if by_model else f"{cell.workload} {cell.kind}"

    def draw(canvas: Canvas) -> None:
        from matplotlib.collections import PolyCollection

        axes, boxes = canvas.add_subplot(), defaultdict(list)
        for row, row_lanes in enumerate(rows.values()):
            thickness = 0.9 / len(row_lanes)
            for place, lane in enumerate(row_lanes):
                top, bottom = (row - 0.45 + thickness * (place + part) for part in (0.05, 0.95))
                for start, end, cell, attempt in lane:
                    left, right = start / seconds, end / seconds
                    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
                    boxes[kind(cell, attempt)].append(corners)
                    text = (
                        f"{cell.model} {cell.dataset} f{cell.fold} s{cell.seed}"
                        if cell.dataset
                        else cell.model
                    )
                    if (end - start) / span > 0.009 * (len(text) + 2) and thickness * height / len(
                        rows
                    ) > 0.11:
                        middle = (left + right) / 2, (top + bottom) / 2
                        axes.text(*middle, style.short(text, 60), ha="center", va="center", fontsize=5.5)
        handles = {}
        for place, name in enumerate(sorted(boxes, key=lambda name: (not name, -len(boxes[name]), name))):
            look: dict[str, Any] = {"facecolor": (style.colour(place), 0.6), "edgecolor": "white"}
            if not name:
                look = {"facecolor": "white", "edgecolor": "#555555", "hatch": "//////"}
            boxed = PolyCollection(boxes[name], linewidth=0.3 * (len(bars) < 2000), **look)
            handles[name or "failed or stopped"] = axes.add_collection(boxed)
        for pause in pauses:
            axes.axvline(pause / seconds, color=style.INK, lw=0.6, ls=":")
        axes.set_yticks(range(len(rows)), [f"{style.short(host, 22)} {device}" for host, device in rows])
        axes.set(xlim=(0, span / seconds), ylim=(len(rows) - 0.5, -0.5), xlabel=unit)
        style.legend_below(canvas, handles)

    unended = len(tries) - len(bars)
    caption = sentences(
        "Each bar is an attempt at a cell; bars above one another shared a device. attempts.csv names them all.",
        "A dotted line stands for a pause in which nothing ran." * bool(pauses),
        f"Left out, as still running or lost: {count(unended, 'attempt')}." * bool(unended),
        f"Only the first {MOST_DEVICES} devices are drawn." * (len(devices) > MOST_DEVICES),
    )
    return Figure("timeline", caption, draw, (style.WIDTH, 1.0 + height))
