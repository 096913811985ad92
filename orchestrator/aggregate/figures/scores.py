"""Each model's runs and mean."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.results import at_home
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def scores_figure(study: Study) -> Figure | None:
    ranked = {d: entries for d in study.datasets if (entries := list(study.means(d)))}
    if not ranked:
        return None
    longest = max(map(len, ranked.values()))
    one_scale = all(abs(mean) <= 1 for dataset in ranked for mean in study.means(dataset).values())
    if len(ranked) > 4 and len(study.entries) <= 6 and one_scale:
        return _row_per_dataset(study, list(ranked))
    across = 3 if len(ranked) > 4 and longest <= 6 else 2
    datasets = list(ranked)[: style.MOST_PANELS if across == 3 else 6]
    runs = at_home(study.runs)
    values = runs[study.primary].to_numpy()
    rows = runs.groupby(["model", "variant", "dataset"]).indices
    families = list(dict.fromkeys(study.families.values()))
    if not 1 < len(families) < min(len(study.entries), len(style.COLOURS)):
        families = []

    def draw(canvas: Canvas) -> None:
        handles = {}
        for axes, dataset in zip(style.panels(canvas, len(datasets), across), datasets, strict=True):
            entries = ranked[dataset][:MOST_COMPARED]
            each = [values[rows[(*entry, dataset)]] for entry in entries]
            heights = np.repeat(range(len(entries)), [len(found) for found in each]) + 0.25
            axes.plot(np.concatenate(each), heights, "|", color="#777777", markersize=3, markeredgewidth=0.7)
            for row, entry in enumerate(entries):
                score = study.score(entry, dataset, study.primary)
                assert score
                kind = families.index(study.families[entry]) if families else 0
                axes.plot(
                    [score.mean - score.sd, score.mean + score.sd], [row, row], color=style.colour(kind)
                )
                [mark] = axes.plot(
                    score.mean, row, style.MARKERS[kind], color=style.colour(kind), markersize=4
                )
                if families:
                    handles[families[kind] or "no family"] = mark
            style.name_rows(axes, [entry.label for entry in entries], 60 // across)
            axes.locator_params(axis="x", nbins=7 - across)
            axes.set_title(style.short(dataset, 24))
            if dataset in datasets[-style.grid_shape(len(datasets), across)[1] :]:
                axes.set_xlabel(style.axis_title(study.primary))
        style.legend_below(canvas, handles)

    caption = sentences(
        f"Mean ± SD of {study.primary}, best first. Each grey tick is a run.",
        f"Only the best {MOST_COMPARED} are drawn." * (longest > MOST_COMPARED),
        f"Only the first {len(datasets)} datasets are drawn." * (len(ranked) > len(datasets)),
    )
    return Figure(
        "scores", caption, draw, style.size_of_rows(len(datasets), across, min(longest, MOST_COMPARED))
    )


def _row_per_dataset(study: Study, every: list[str]) -> Figure:
    datasets, entries = every[: style.MOST_PANELS], study.entries

    def draw(canvas: Canvas) -> None:
        axes, handles = canvas.add_subplot(), {}
        for place, entry in enumerate(entries):
            scores = [study.score(entry, dataset, study.primary) for dataset in datasets]
            means, sds = np.array([score[:2] if score else (np.nan, np.nan) for score in scores]).T
            rows = np.arange(len(datasets)) + 0.8 * ((place + 0.5) / len(entries) - 0.5)
            axes.hlines(rows, means - sds, means + sds, color=style.colour(place))
            [handles[entry.label]] = axes.plot(
                means, rows, style.MARKERS[place], color=style.colour(place), ms=3.5
            )
        for row in range(0, len(datasets), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#F2F2F2", lw=0, zorder=0)
        style.name_rows(axes, datasets, 28)
        axes.set_xlabel(style.axis_title(study.primary))
        style.legend_below(canvas, handles, 3)

    caption = f"Mean ± SD of {study.primary} on each dataset."
    caption += f" Only the first {len(datasets)} are drawn." * (len(every) > len(datasets))
    return Figure(
        "scores", caption, draw, (style.WIDTH, 0.9 + len(datasets) * max(0.18, 0.08 * len(entries)))
    )
