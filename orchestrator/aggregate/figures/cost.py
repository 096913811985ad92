"""Score against cost, with the Pareto front."""

from __future__ import annotations

from math import inf, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.stats.tradeoffs import averages, on_one_device, pareto_front
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.wording import listing, sentences

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

AXES = {"params_m": "Parameters (M)", "gflops": "GFLOPs", "latency_ms": "Latency (ms)"}
Points = dict[Entry, tuple[float, float]]


def cost_figure(study: Study) -> Figure | None:
    scores, datasets = averages(study, list(study.costs), study.primary)
    sign = -1 if study.lower_is_better(study.primary) else 1
    order = sorted(scores, key=lambda entry: -sign * scores[entry])
    numbers = {entry: place for place, entry in enumerate(order[:MOST_COMPARED], 1)}
    timed, device = on_one_device(study, order)
    plots: dict[str, Points] = {}
    for cost in AXES:
        found = {e: study.costs[e].get(cost, nan) for e in (timed if cost == "latency_ms" else order)}
        if len(points := {e: (x, scores[e]) for e, x in found.items() if 0 < x < inf}) > 1:
            plots[cost] = points
    if not plots:
        return None
    families = list(dict.fromkeys(study.families[entry] for entry in study.entries if entry in scores))
    kinds = {entry: families.index(study.families[entry]) % len(style.MARKERS) for entry in order}
    labels = {entry: f"{number}  {entry.label}" for entry, number in numbers.items()}
    if len(order) <= 6:  # each can have a look of its own, and needs no number
        kinds = {entry: place for place, entry in enumerate(e for e in study.entries if e in scores)}
        labels, numbers = {entry: entry.label for entry in kinds}, {}

    def mark(axes: Axes, entry: Entry, *point: Any, filled: bool = True) -> Any:
        colour = style.colour(kinds[entry])
        return axes.plot(
            *point, style.MARKERS[kinds[entry]], color=colour, mfc=colour if filled else "w", ms=4.5
        )[0]

    def draw(canvas: Canvas) -> None:
        every = style.panels(canvas, len(plots), 3)
        for axes, (cost, points) in zip(every, plots.items(), strict=True):
            front = pareto_front({entry: (x, sign * y) for entry, (x, y) in points.items()})
            xs, ys = zip(*(points[entry] for entry in front), strict=True)
            dearest = max(x for x, _ in points.values())
            axes.step([*xs, dearest], [*ys, ys[-1]], where="post", color="#AAAAAA", lw=0.9, zorder=1)
            for entry, point in points.items():
                mark(axes, entry, *point, filled=entry in front)
            axes.margins(0.1)
            axes.set_xlabel(AXES[cost])
            axes.grid()
            _number_points(axes, {numbers[entry]: points[entry] for entry in points if entry in numbers})
        every[0].set_ylabel(style.axis_title(study.primary))
        style.legend_below(canvas, {label: mark(every[0], entry, [], []) for entry, label in labels.items()})

    caption = sentences(
        f"Mean {study.primary} over {listing(datasets, 4)} against cost.",
        "Filled points form the Pareto front: no other model is both cheaper and better.",
        f"Latency is on {device}." * bool(device and "latency_ms" in plots),
        f"Only the best {MOST_COMPARED} are named." * (len(order) > MOST_COMPARED),
    )
    return Figure("cost", caption, draw, (style.WIDTH, 2.9 + 0.17 * (len(labels) // 4)))


def _number_points(axes: Axes, points: dict[int, tuple[float, float]]) -> None:
    """Puts each number on the side of its point that is farthest from other points and numbers."""
    if not points:
        return
    corner, size = np.array([axes.get_xlim(), axes.get_ylim()]).T[0], np.array([135.0, 160.0])
    span = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    taken = list((np.array(list(points.values())) - corner) / span * size)  # roughly in points
    turns = np.radians([135, 315, 45, 225, 0, 180, 90, 270])
    offsets = np.column_stack([8.5 * np.cos(turns), 7 * np.sin(turns)])
    for place, (number, point) in enumerate(points.items()):
        others = np.array([spot for at, spot in enumerate(taken) if at != place] or [[inf, inf]])
        room = np.linalg.norm((taken[place] + offsets)[:, None] - others, axis=2).min(axis=1)
        offset = offsets[np.argmax(np.minimum(room, 11))]
        taken.append(taken[place] + offset)
        look: dict[str, Any] = {"ha": "center", "va": "center_baseline", "fontsize": 6}
        axes.annotate(str(number), point, tuple(offset), textcoords="offset points", **look)
