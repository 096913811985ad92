"""The means themselves: on each dataset, after a transfer, and beside their cost."""

from collections.abc import Mapping, Sequence
from math import isfinite

from orchestrator.aggregate.document import (
    TOO_FEW,
    Block,
    Column,
    Row,
    Table,
    Value,
    bold_best,
    count,
    interval,
    listing,
    number,
    sentences,
)
from orchestrator.aggregate.metrics import COSTS
from orchestrator.aggregate.stats.tradeoffs import PET_COSTS, Pet, grr, pet
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import (
    Measure,
    by_dataset,
    entry_table,
    legend,
    mean_sd,
    score_column,
)

METRICS_PER_TABLE, MOST_TABLES = 5, 6
COST_TITLES = {
    "params_m": "Parameters (M)",
    "trainable_m": "Trainable (M)",
    "frozen_m": "Frozen (M)",
    "size_mb": "Size (MB)",
    "gflops": "GFLOPs",
    "train_memory_gb": "Training memory (GB)",
    "inference_memory_gb": "Inference memory (GB)",
    "cpu_ms": "CPU (ms)",
    "latency_ms": "Latency (ms)",
    "fps": "FPS",
}


def metric_tables(
    study: Study, metrics: Sequence[str], name: str, title: str, folded: bool = False
) -> list[Block]:
    """As many tables as these metrics need."""
    shown = [Measure(m) for m in metrics if any(study.means(dataset, m) for dataset in study.datasets)]
    tables: list[Block] = []
    for start in range(0, len(shown), METRICS_PER_TABLE)[:MOST_TABLES]:
        names = (f"{name}-{len(tables) + 1}", f"{title}, part {len(tables) + 1}") if tables else (name, title)
        measures = shown[start : start + METRICS_PER_TABLE]
        tables.append(by_dataset(study, *names, measures, ranked=True, folded=folded or bool(tables)))
    rest = len(shown) - METRICS_PER_TABLE * MOST_TABLES
    return [*tables, f"summary.csv has {count(rest, 'more metric')}." * (rest > 0)]


def result_blocks(study: Study) -> list[Block]:
    metrics = [study.primary, *(m for m in study.metrics if m not in (study.primary, "collapsed", *COSTS))]
    return metric_tables(study, metrics, "results", "Results")


def interval_table(study: Study, measure: Measure) -> Table:
    rows: list[Row] = []
    for dataset in study.datasets:
        for entry in study.means(dataset, measure.metric):
            score = study.score(entry, dataset, measure.metric)
            assert score
            bounds = interval(score.ci_low * measure.scale, score.ci_high * measure.scale, measure.spec)
            over = "folds" if study.folds(entry, dataset) > 1 else "seeds: training noise only"
            rows.append([dataset, entry.label, mean_sd(study, entry, dataset, measure), bounds, over])
    columns = ["Dataset", "Model", measure.heading(study), "95% interval", "Over"]
    title = f"95% intervals of {measure.title or measure.metric}"
    return Table("intervals", title, columns, rows, "By Student's t.", grouped=True, folded=True)


def transfer_tables(
    study: Study, home: Sequence[Measure], away: Sequence[Measure], name: str = "transfer", note: str = ""
) -> list[Block]:
    """One per pair of datasets: scores where the models were trained, scores on the other, and GRR."""
    tables: list[Block] = []
    for source, target in study.transfers:
        entries = study.entries_on(source, target)
        columns = [
            (Column(measure.heading(study), group), score_column(study, entries, source, measure, on))
            for measures, group, on in ((home, source, source), (away, f"Scored on {target}", target))
            for measure in measures
        ]
        for title, foreground in (("GRR (%)", False), ("Foreground GRR (%)", True)):
            rates = [number(grr(study, e, source, target, foreground=foreground), ".2f") for e in entries]
            columns.append((Column(title), bold_best(rates, study.lower_is_better(study.basis))))
        left_out = [score.mean for e in entries if (score := study.score(e, source, "left_out", target))]
        notes = sentences(
            legend(study, [source], away, [values for _, values in columns]),
            f"GRR is the mean {study.basis} on {target} as a share of that on {source}.",
            note,
            f"On average, up to {max(left_out, default=0):.0f} images of {target} are left out, having been "
            "trained on." * any(left_out),
        )
        suffix = f"-{source}-to-{target}" * (len(study.transfers) > 1)
        title = f"Trained on {source}, scored on {target}"
        tables.append(entry_table(study, name + suffix, title, entries, columns, notes, [source]))
    return tables


def cost_columns(
    study: Study, entries: Sequence[Entry], costs: Sequence[str]
) -> list[tuple[Column, list[Value]]]:
    """Latencies from different devices are labelled, and none of them is marked as best."""
    devices = study.latency_devices
    mixed = (
        len({devices.get(entry, "") for entry in entries if "latency_ms" in study.costs.get(entry, {})}) > 1
    )
    columns = []
    for cost in costs:
        values = [number(study.costs.get(entry, {}).get(cost), ".2f") for entry in entries]
        if mixed and cost in ("latency_ms", "fps"):
            values = [
                Value(value.text, value.number, remark=f"({devices[entry]})") if entry in devices else value
                for entry, value in zip(entries, values, strict=True)
            ]
        elif cost != "frozen_m":
            values = bold_best(values, study.lower_is_better(cost))
        columns.append((Column(COST_TITLES.get(cost, cost)), values))
    return columns


def cost_table(study: Study) -> Table:
    entries = list(study.costs)
    costs = list(dict.fromkeys(cost for found in study.costs.values() for cost in found))
    return entry_table(study, "cost", "What each model costs", entries, cost_columns(study, entries, costs))


def pet_tables(study: Study, measure: Measure, name: str = "pet") -> list[Block]:
    """One per variant with several models. `measure` shows the study's basis."""
    found = pet(study)
    ranked = [each for each in found if any(map(isfinite, each.scores.values()))]
    tables: list[Block] = [_pet_table(study, each, measure, name) for each in ranked[:MOST_TABLES]]
    if found and not ranked:
        return [f"PET: {TOO_FEW}; it compares two models or more."]
    return [
        *tables,
        f"pet.csv has {count(len(ranked) - len(tables), 'more variant')}." * (len(ranked) > len(tables)),
    ]


def _pet_table(study: Study, scored: Pet, measure: Measure, name: str) -> Table:
    entries, title = list(scored.scores), measure.heading(study)
    columns = cost_columns(study, entries, PET_COSTS)
    if len(scored.datasets) in (2, 3):
        columns += [(Column(d, title), score_column(study, entries, d, measure)) for d in scored.datasets]

    def marked(values: Mapping[Entry, float], scale: float, spec: str, lower: bool) -> list[Value]:
        return bold_best([number(values[entry] * scale, spec) for entry in entries], lower)

    lower = study.lower_is_better(measure.metric)
    columns.append((Column(f"Average {title}"), marked(scored.averages, measure.scale, measure.spec, lower)))
    columns.append((Column("PET (%)"), marked(scored.scores, 1, ".2f", False)))
    omitted = [e.label for e in study.entries if e.variant == scored.variant and e not in scored.scores]
    note = sentences(
        f"PET gives half its weight to {measure.metric} and half to parameters, FLOPs and latency.",
        f"It is relative to these {len(entries)} models, to {listing(scored.datasets, 20)},",
        f"and to latencies on {scored.device or 'a device that the results do not name'}.",
        f"Left out, for a missing result or cost or another device: {listing(omitted)}." * bool(omitted),
        "Some of the means are incomplete." * study.is_incomplete(entries, scored.datasets, measure.metric),
    )
    title = Entry("Performance-efficiency trade-off (PET)", scored.variant).label
    return entry_table(study, f"{name}-{scored.variant}", title, entries, columns, note, scored.datasets)
