"""Each model's size, speed and training time."""

from orchestrator.aggregate.document import Column, Table
from orchestrator.aggregate.sections.cost import cost_columns
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import entry_table
from orchestrator.aggregate.wording import listing, sentences
from workloads.report.timing import MINUTES, sharing_note, time_column, time_table, timed_datasets

MOST_DATASETS = 4


def efficiency_tables(study: Study) -> list[Table]:
    """The paper's table, and the times that do not fit in it."""
    entries, timed = study.entries, timed_datasets(study)
    if not timed and not study.costs:
        return []
    columns = cost_columns(study, entries, ["params_m", "gflops", "train_memory_gb"])
    columns += [(Column(d, MINUTES.title), time_column(study, entries, d)) for d in timed[:MOST_DATASETS]]
    columns += cost_columns(study, entries, ["cpu_ms", "latency_ms", "fps"])
    devices = dict.fromkeys(study.latency_devices.values())
    note = sentences(
        f"Latency and FPS are for one image at a time on {listing(devices)}." * bool(devices),
        sharing_note([values for _, values in columns]),
    )
    table = entry_table(study, "table6-efficiency", "Efficiency", entries, columns, note)
    return [table, time_table(study, timed[MOST_DATASETS:])]
