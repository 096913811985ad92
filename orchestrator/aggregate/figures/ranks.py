"""Demšar's critical-difference diagram."""

from __future__ import annotations

from math import ceil
from typing import TYPE_CHECKING, Any

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.stats.ranks import Ranking
from orchestrator.aggregate.wording import count, sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def cliques(ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """The longest stretches of ascending ranks that lie within the critical difference."""
    found: list[tuple[int, int]] = []
    for start, rank in enumerate(ranks):
        end = max(place for place, other in enumerate(ranks) if other - rank < critical)
        if end > start and (not found or end > found[-1][1]):
            found.append((start, end))
    return found


def critical_difference_figure(ranking: Ranking, metric: str) -> Figure:
    entries = list(ranking.ranks)[:MOST_COMPARED]
    ranks, critical = [ranking.ranks[entry] for entry in entries], ranking.critical_difference
    last = max(len(entries), ceil(ranks[-1]))
    bars, half = cliques(ranks, critical), ceil(len(entries) / 2)
    top = 0.9 + 0.4 * len(bars)

    def draw(canvas: Canvas) -> None:
        axes = canvas.add_subplot()
        axes.set(xlim=(1, last), ylim=(top + half - 0.5, 0), yticks=[])
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        axes.set_xticks(range(1, last + 1, ceil(last / 20)))
        axes.set_xlabel(f"Mean rank (critical difference {critical:.2f})")
        axes.spines["top"].set_visible(True)
        axes.spines[["left", "bottom"]].set_visible(False)
        for place, (entry, rank) in enumerate(zip(entries, ranks, strict=True)):
            left = place < half
            height = top + (place if left else len(entries) - 1 - place)
            edge = 1 - 0.02 * (last - 1) if left else last + 0.02 * (last - 1)
            axes.plot([rank, rank, edge], [0, height, height], color=style.INK, lw=0.6, clip_on=False)
            name = style.short(entry.label, 28)
            text = f"{name} ({rank:.2f}) " if left else f" ({rank:.2f}) {name}"
            axes.text(edge, height, text, ha="right" if left else "left", va="center")
        for place, (start, end) in enumerate(bars):
            look: dict[str, Any] = {
                "color": style.COLOURS[1],
                "lw": 3,
                "solid_capstyle": "round",
                "clip_on": False,
            }
            axes.plot([ranks[start], ranks[end]], [0.5 + 0.4 * place] * 2, **look)

    caption = sentences(
        f"Mean ranks by {metric} over {count(len(ranking.datasets), 'dataset')}; 1 is best.",
        "A bar joins models that Nemenyi's test cannot tell apart at the 5% level.",
        f"Only the best {MOST_COMPARED} are drawn." * (len(ranking.ranks) > MOST_COMPARED),
    )
    return Figure("critical-difference", caption, draw, (style.WIDTH, 0.65 + 0.2 * (top + half)))
