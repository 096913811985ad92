"""The share of each model's score that survives a transfer."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.stats.retention import grr
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def grr_figure(study: Study) -> Figure | None:
    rates = {
        pair: sorted(found, key=found.__getitem__, reverse=not study.lower_is_better(study.basis))
        for pair in study.transfers
        if (found := {e: x for e in study.entries_on(*pair) if isfinite(x := grr(study, e, *pair))})
    }
    if not rates:
        return None
    shown, longest = list(rates)[:6], max(map(len, rates.values()))

    def draw(canvas: Canvas) -> None:
        handles = {}
        for axes, pair in zip(style.panels(canvas, len(shown), 2), shown, strict=True):
            entries = rates[pair][:MOST_COMPARED]
            series = {"GRR": [grr(study, entry, *pair) for entry in entries]}
            if np.isfinite(lesion := [grr(study, entry, *pair, foreground=True) for entry in entries]).any():
                series["Foreground GRR"] = lesion
            height = 0.8 / len(series)
            for place, (label, values) in enumerate(series.items()):
                rows = np.arange(len(entries)) + height * (place - (len(series) - 1) / 2)
                bars = axes.barh(rows, values, height * 0.9, color=style.COLOURS[4 * place])
                axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=6)
                handles[label] = bars
            style.name_rows(axes, [entry.label for entry in entries], 28)
            axes.margins(x=0.1)
            axes.set(title=" → ".join(style.short(name, 20) for name in pair), xlabel="Retained (%)")
        style.legend_below(canvas, handles if len(handles) > 1 else {})

    caption = sentences(
        f"Generalisation retention rate: the share of {study.basis} that is kept on another dataset.",
        f"Only the best {MOST_COMPARED} are drawn." * (longest > MOST_COMPARED),
        f"Only the first {len(shown)} transfers are drawn." * (len(rates) > len(shown)),
    )
    return Figure(
        "grr", caption, draw, style.size_of_rows(len(shown), 2, int(1.4 * min(longest, MOST_COMPARED)) + 2)
    )
