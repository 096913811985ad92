"""Writes a report folder from a sweep's cells or from a CSV of results."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from orchestrator.aggregate.output.folder import write_files
from orchestrator.aggregate.output.terminal import terminal_table
from orchestrator.aggregate.output.text import frame_csv
from orchestrator.aggregate.results import planned_frame, results_frame
from orchestrator.aggregate.study import Study
from orchestrator.contract import Outcome, Workload


def write_report(name: str, outcomes: Sequence[Outcome], workloads: Mapping[str, Workload], out: Path) -> str:
    """Gives the short table for the terminal."""
    runs, planned = results_frame(outcomes), planned_frame(outcomes)
    studies = [
        Study(
            w,
            workloads.get(w, Workload()),
            runs[runs["workload"] == w],
            planned[planned["workload"] == w],
            [o for o in outcomes if o.cell.workload == w],
        )
        for w in planned["workload"].unique()
    ]
    summary = pd.concat([study.summary for study in studies])
    write_files(out, {"results.csv": frame_csv(runs).encode(), "summary.csv": frame_csv(summary).encode()})
    return "\n\n".join(map(terminal_table, studies))
