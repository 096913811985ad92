"""Tables of mean ± SD, in the two layouts that papers use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isfinite

from orchestrator.aggregate.document import Column, Row, Table, Value, bold_best, spec_for
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.wording import listing, sentences

COLLAPSED = "†"


@dataclass(frozen=True)
class Measure:
    """A metric as a column shows it."""

    metric: str
    title: str = ""
    spec: str = ""  # a format such as ".2f"; empty: by the size of each value
    scale: float = 1.0

    def heading(self, study: Study) -> str:
        return (self.title or self.metric) + " ↓" * study.lower_is_better(self.metric)


@dataclass(frozen=True)
class Baseline:
    """A row below the models that takes no part in the ranking."""

    label: str
    value: Callable[[Study, str, Measure], Value]


def mean_sd(study: Study, entry: Entry, dataset: str, measure: Measure, on: str | None = None) -> Value:
    """With the number of runs beside it whenever that is fewer than the dataset's fullest mean has."""
    score = study.score(entry, dataset, measure.metric, on)
    if score is None:
        return Value()
    mean, sd = score.mean * measure.scale, score.sd * measure.scale
    spec = measure.spec or spec_for(mean)
    text = f"{mean:{spec}} ± {sd:{spec}}" if isfinite(sd) else f"{mean:{spec}}"
    remark = ""
    if score.n_runs < score.n_planned:
        remark = f"(n = {score.n_runs} of {score.n_planned})"
    elif score.n_runs < study.runs_planned(dataset, on):
        remark = f"(n = {score.n_runs})"
    return Value(text, mean, sd, score.n_runs, remark)


def score_column(
    study: Study, entries: Sequence[Entry], dataset: str, measure: Measure, on: str | None = None
) -> list[Value]:
    """A value per entry, the best in bold."""
    values = [mean_sd(study, entry, dataset, measure, on) for entry in entries]
    return bold_best(values, study.lower_is_better(measure.metric))


def entry_label(study: Study, entry: Entry, datasets: Sequence[str]) -> str:
    collapsed = any(study.collapsed(entry, dataset) for dataset in datasets)
    return f"{entry.label} {COLLAPSED}" if collapsed else entry.label


def measured(study: Study, measures: Sequence[Measure]) -> list[Measure]:
    return [measure for measure in measures if measure.metric in study.metrics]


def spread_note(study: Study, datasets: Sequence[str]) -> str:
    """What the SD is taken over."""
    planned = study.planned[study.planned["dataset"].isin(datasets)]
    sizes = planned.groupby(["dataset", "model", "variant"])[["fold", "seed"]].nunique()
    designs: dict[str, list[str]] = {}
    for dataset, folds, seeds in sizes.groupby("dataset").max().itertuples():
        if folds > 1:
            design = f"{folds} folds" + f", {seeds} seeds being averaged within each" * (seeds > 1)
        else:
            design = f"{seeds} seeds on one split (training noise only)" if seeds > 1 else ""
        designs.setdefault(design, []).append(dataset)
    return " ".join(
        (f"Mean ± SD over {design}" if design else "One run each, which is not enough runs for an SD")
        + (f" for {listing(names, 3)}." if len(designs) > 1 else ".")
        for design, names in designs.items()
    )


def legend(study: Study, datasets: Sequence[str], measures: Sequence[Measure], rows: Sequence[Row]) -> str:
    values = [cell for row in rows for cell in row if isinstance(cell, Value)]
    return sentences(
        spread_note(study, datasets),
        "The best value is bold." * any(value.bold for value in values),
        "↓: lower is better." * any(study.lower_is_better(measure.metric) for measure in measures),
        "n counts the runs behind an incomplete mean." * any(value.remark for value in values),
        collapse_note(rows),
    )


def collapse_note(rows: Sequence[Row]) -> str:
    marked = any(isinstance(cell, str) and cell.endswith(COLLAPSED) for row in rows for cell in row)
    return f"{COLLAPSED}: includes collapsed runs." * marked


def by_dataset(
    study: Study,
    name: str,
    title: str,
    measures: Sequence[Measure],
    *,
    ranked: bool = False,
    folded: bool = False,
    baseline: Baseline | None = None,
) -> Table:
    """A block of rows per dataset, and a column per metric."""
    rows: list[Row] = []
    for dataset in study.datasets:
        if not any(study.means(dataset, measure.metric) for measure in measures):
            continue
        entries = list(dict.fromkeys([*(study.means(dataset) if ranked else ()), *study.entries_on(dataset)]))
        labels = [entry_label(study, entry, [dataset]) for entry in entries]
        columns = [score_column(study, entries, dataset, measure) for measure in measures]
        rows += [[dataset, *row] for row in zip(labels, *columns, strict=True)]
        if baseline:
            rows.append([dataset, baseline.label, *(baseline.value(study, dataset, m) for m in measures)])
    headings = ["Dataset", "Model", *(measure.heading(study) for measure in measures)]
    return Table(name, title, headings, rows, legend(study, study.datasets, measures, rows), True, folded)


def entry_table(
    study: Study,
    name: str,
    title: str,
    entries: Sequence[Entry],
    columns: Sequence[tuple[Column, Sequence[Value]]],
    note: str = "",
    datasets: Sequence[str] = (),
) -> Table:
    """A row per entry, in blocks by family. Columns without any value are left out."""
    columns = [(column, values) for column, values in columns if any(value != Value() for value in values)]
    families = list(dict.fromkeys(study.families[entry] for entry in entries))
    grouped = 1 < len(families) < len(entries)
    rows: list[Row] = [
        [study.families[entry]] * grouped
        + [entry_label(study, entry, datasets), *(values[place] for _, values in columns)]
        for place, entry in enumerate(entries)
    ]
    if grouped:
        rows.sort(key=lambda row: families.index(str(row[0])))
    headings: list[Column | str] = [*["Family"] * grouped, "Model", *(column for column, _ in columns)]
    return Table(name, title, headings, rows, sentences(note, collapse_note(rows)), grouped)


def by_model(
    study: Study,
    name: str,
    title: str,
    datasets: Sequence[str],
    measures: Sequence[Measure],
    baseline: Baseline | None = None,
) -> Table:
    """A row per entry, and a group of columns per dataset."""
    entries = list(dict.fromkeys(entry for dataset in datasets for entry in study.entries_on(dataset)))
    shown = [(d, measure) for d in datasets for measure in measures if study.means(d, measure.metric)]
    columns = [(Column(m.heading(study), d), score_column(study, entries, d, m)) for d, m in shown]
    table = entry_table(study, name, title, entries, columns, datasets=datasets)
    rows = list(table.rows)
    if baseline:
        rows.append([*[""] * table.grouped, baseline.label, *(baseline.value(study, d, m) for d, m in shown)])
    return replace(table, rows=rows, note=legend(study, datasets, measures, rows))
