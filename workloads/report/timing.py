"""Training time, which means little without knowing whether the device was shared."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.aggregate.document import Row, Table, Value, bold_best
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure, mean_sd, spread_note
from orchestrator.aggregate.wording import sentences

MINUTES = Measure("train_seconds", "Training time (minutes)", ".2f", 1 / 60)
SHARED = "‡"


def timed_datasets(study: Study) -> list[str]:
    return [dataset for dataset in study.datasets if study.means(dataset, MINUTES.metric)]


def time_column(study: Study, entries: Sequence[Entry], dataset: str) -> list[Value]:
    """If any run shared its device, no time is marked as best."""
    values = [mean_sd(study, entry, dataset, MINUTES) for entry in entries]
    shared = [
        any(
            attempt.shared
            for tries in study.records.attempts(study.cells(entry, dataset))
            for attempt in tries
        )
        for entry in entries
    ]
    if not any(shared):
        return bold_best(values, lower_is_better=True)
    return [replace(v, remark=sentences(v.remark, SHARED * s)) for v, s in zip(values, shared, strict=True)]


def sharing_note(rows: Sequence[Row]) -> str:
    marked = any(isinstance(cell, Value) and SHARED in cell.remark for row in rows for cell in row)
    return f"{SHARED}: other cells shared the device, so this is longer than the model needs alone." * marked


def time_table(study: Study, datasets: Sequence[str]) -> Table:
    rows: list[Row] = []
    for dataset in datasets:
        entries = study.entries_on(dataset)
        times = time_column(study, entries, dataset)
        rows += [[dataset, entry.label, time] for entry, time in zip(entries, times, strict=True)]
    note = sentences(spread_note(study, datasets), sharing_note(rows))
    columns = ["Dataset", "Model", MINUTES.title]
    return Table("training-time", "Training time", columns, rows, note, grouped=True, folded=len(rows) > 15)
