"""Learning curves with a band of one SD."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from orchestrator.aggregate.document import Figure
from orchestrator.aggregate.figures import style
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.stats.curves import Curve, curve_name, mean_curve, read_ahead
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.wording import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

MOST_LINES = 6  # more cannot be told apart
MOST_POINTS = 400


def convergence_figure(study: Study, metric: str, step: str = "Step") -> Figure | None:
    """A panel per dataset. Many entries are spread over several panels, by family if they have one."""
    ranked = {dataset: list(study.means(dataset)) for dataset in study.datasets}
    chosen = {d: [e for e in study.entries_on(d) if e in ranked[d][:MOST_COMPARED]] for d in ranked}
    planned = [(d, *part) for d, entries in chosen.items() for part in _parts(study, entries)]
    shown = planned[: style.MOST_PANELS]
    name = curve_name(study, metric, shown[0][2][0], shown[0][0]) if shown else ""
    if not name:
        return None
    read_ahead(study, {dataset: chosen[dataset] for dataset, *_ in shown})
    plots: list[tuple[str, str, dict[Entry, Curve]]] = []
    for dataset, part, entries in shown:
        if curves := {
            entry: curve for entry in entries if (curve := mean_curve(study, entry, dataset, name))
        }:
            plots.append((dataset, part, curves))
    if not plots:
        return None
    everyone = list(dict.fromkeys(entry for *_, curves in plots for entry in curves))
    one_legend = len(everyone) <= MOST_LINES
    across = 4 if one_legend and len(plots) > 9 else 3
    rows, columns = style.grid_shape(len(plots), across)

    def draw(canvas: Canvas) -> None:
        handles: dict[str, Any] = {}
        first_of: dict[str, Any] = {}
        for at, axes in enumerate(style.panels(canvas, len(plots), across)):
            dataset, part, curves = plots[at]
            lines = {}
            for entry, curve in curves.items():
                place = (everyone if one_legend else list(curves)).index(entry)
                keep = slice(None, None, 1 + len(curve.steps) // MOST_POINTS)
                steps, mean, sd = curve.steps[keep], curve.mean[keep], curve.sd[keep]
                axes.fill_between(steps, mean - sd, mean + sd, color=style.colour(place), alpha=0.16, lw=0)
                look = {"ls": style.DASHES[place % 4], "marker": "." if len(steps) < 8 else ""}
                [lines[entry.label]] = axes.plot(steps, mean, color=style.colour(place), **look)
            if first_of.setdefault(dataset, axes) is not axes:
                axes.sharey(first_of[dataset])
            axes.set_title(style.short(f"{dataset}: {part}" if part else dataset, 96 // across))
            axes.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
            axes.locator_params(axis="y", nbins=5)
            axes.grid(axis="y")
            axes.set_xlabel(step * (at >= len(plots) - columns))
            axes.set_ylabel(style.axis_title(name) * (at % columns == 0))
            if one_legend:
                handles |= lines
            else:
                corner: Any = "upper right" if study.lower_is_better(name) else "lower right"
                axes.legend(list(lines.values()), [style.short(x, 26) for x in lines], loc=corner, fontsize=6)
        style.legend_below(canvas, handles, 3)

    caption = sentences(
        f"{name} during training: the mean of the finished runs, with a band of ± one SD.",
        f"Only the best {MOST_COMPARED} are drawn." * (max(map(len, ranked.values())) > MOST_COMPARED),
        f"Only the first {len(shown)} panels are drawn." * (len(planned) > len(shown)),
    )
    height = {4: 1.55, 3: 2.1}.get(columns, 2.5)
    return Figure("convergence", caption, draw, (style.WIDTH if columns > 1 else 5.0, 0.45 + rows * height))


def _parts(study: Study, entries: list[Entry]) -> list[tuple[str, list[Entry]]]:
    if len(entries) <= MOST_LINES:
        return [("", entries)] if entries else []
    families: dict[str, list[Entry]] = {}
    for entry in entries:
        families.setdefault(study.families[entry], []).append(entry)
    if len(families) > 5:
        families = {"": entries}
    return [
        (family, members[start : start + MOST_LINES])
        for family, members in families.items()
        for start in range(0, len(members), MOST_LINES)
    ]
