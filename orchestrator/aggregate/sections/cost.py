"""What each model costs, and its score beside that."""

from collections.abc import Mapping, Sequence
from math import isfinite

from orchestrator.aggregate.document import (
    TOO_FEW,
    Block,
    Column,
    Table,
    Value,
    bold_best,
    number,
)
from orchestrator.aggregate.sections.results import MOST_TABLES
from orchestrator.aggregate.stats.tradeoffs import PET_COSTS, Pet, pet
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import (
    Measure,
    entry_table,
    score_column,
)
from orchestrator.aggregate.wording import count, listing, sentences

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
