"""Each model's size, speed and training time."""

from dataclasses import replace

from orchestrator.aggregate.document import Column, Table, bold_best, listing, sentences
from orchestrator.aggregate.sections.results import cost_columns
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure, entry_table, mean_sd

MINUTES = Measure("train_seconds", spec=".2f", scale=1 / 60)
MOST_DATASETS = 4
SHARED = "‡"


def _shared_device(study: Study, entry: Entry, dataset: str) -> bool:
    return any(each.shared for tries in study.records.attempts(study.cells(entry, dataset)) for each in tries)


def efficiency_table(study: Study) -> Table | None:
    timed = [dataset for dataset in study.datasets if study.means(dataset, MINUTES.metric)]
    if not timed and not study.costs:
        return None
    entries, any_shared = study.entries, False
    columns = cost_columns(study, entries, ["params_m", "gflops", "train_memory_gb"])
    for dataset in timed[:MOST_DATASETS]:
        values = [mean_sd(study, entry, dataset, MINUTES) for entry in entries]
        shared = [_shared_device(study, entry, dataset) for entry in entries]
        if any(shared):  # such times say as much about the neighbours as about the model
            values = [
                replace(v, remark=sentences(v.remark, SHARED * s))
                for v, s in zip(values, shared, strict=True)
            ]
        else:
            values = bold_best(values, lower_is_better=True)
        any_shared |= any(shared)
        columns.append((Column(dataset, "Training time (minutes)"), values))
    columns += cost_columns(study, entries, ["cpu_ms", "latency_ms", "fps"])
    devices = dict.fromkeys(study.latency_devices.values())
    note = sentences(
        f"Latency and FPS are for one image at a time on {listing(devices)}." * bool(devices),
        f"{SHARED}: other cells shared the device, so this is longer than the model needs alone."
        * any_shared,
        f"Only the first {MOST_DATASETS} datasets' times are shown." * (len(timed) > MOST_DATASETS),
    )
    return entry_table(study, "table6-efficiency", "Efficiency", entries, columns, note)
