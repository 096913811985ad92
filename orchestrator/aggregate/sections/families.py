"""The tests between families of models."""

from collections.abc import Sequence
from math import nan

from orchestrator.aggregate.document import (
    TOO_FEW,
    Block,
    Column,
    Row,
    Table,
    Value,
    interval,
    number,
    p_value,
)
from orchestrator.aggregate.stats.families import Families, families
from orchestrator.aggregate.stats.summary import margin
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure

MOST_FAMILIES = 6


def family_blocks(study: Study, measure: Measure, name: str = "families") -> list[Block]:
    """Nothing unless some family has several models."""
    sizes = study.planned.groupby(["family", "variant"])["model"].nunique().drop("", errors="ignore")
    found = families(study, measure.metric) if (sizes > 1).any() else []
    if not found:
        return []
    incomplete = study.is_incomplete(study.entries, study.datasets, measure.metric)
    caveat = " Some of the models' means are incomplete." * incomplete
    return [_pairs(found, measure, name, caveat), _anova(found, measure, f"{name}-anova", caveat)]


def _place(each: Families) -> str:
    return Entry(each.dataset, each.variant).label


def _pairs(found: Sequence[Families], measure: Measure, name: str, caveat: str) -> Table:
    every = list(dict.fromkeys(family for each in found for family in each.means))
    rows: list[Row] = []
    for each in found:
        for family, means in each.means.items():
            mean, n = means.mean() * measure.scale, len(means)
            half = margin(means.std(ddof=1) * measure.scale / n**0.5, n) if n > 1 else nan
            row = [
                number(n, "d"),
                number(mean, measure.spec),
                interval(mean - half, mean + half, measure.spec),
            ]
            for other in every[:MOST_FAMILIES]:
                if other == family or other not in each.means:
                    row += [Value()] * 3
                else:
                    t, p, d = each.pair(family, other)
                    row += [number(t, ".2f"), p_value(p), number(d, ".2f")]
            rows.append([_place(each), family, *row])
    title = measure.title or measure.metric
    columns: list[Column | str] = ["Dataset", "Family", "Models", f"Mean {title}", "95% interval"]
    columns += [Column(figure, f"Against {other}") for other in every[:MOST_FAMILIES] for figure in "tpd"]
    note = (
        "Each model counts once, by its mean. t is Student's, of the row's family minus the column's, and p "
        "is not adjusted. Cohen's d is the column's family minus the row's."
    )
    note += f" Only the first {MOST_FAMILIES} families have columns." * (len(every) > MOST_FAMILIES)
    return Table(name, f"Families of models compared on {title}", columns, rows, note + caveat, grouped=True)


def _anova(found: Sequence[Families], measure: Measure, name: str, caveat: str) -> Table:
    rows: list[Row] = []
    for each in found:
        f, p, eta_squared, *checks = each.anova()
        figures = [number(f, ".2f", TOO_FEW), p_value(p), number(eta_squared, ".2f", TOO_FEW)]
        rows.append([_place(each), *figures, *map(p_value, checks)])
    columns = ["Dataset", "F", "p", "η²", "Shapiro-Wilk p", "Levene p"]
    note = "A small Shapiro-Wilk p speaks against normal residuals, and a small Levene p against equal variances."
    title = f"One-way ANOVA of {measure.title or measure.metric} between families"
    return Table(name, title, columns, rows, note + caveat)
