from pathlib import Path
from typing import Annotated

import typer

from orchestrator.contract import BadInput


def report(
    source: Annotated[
        Path, typer.Argument(metavar="SWEEP|RESULTS.csv", help="A sweep, or anyone's table of runs.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("report"),
    metric: Annotated[str, typer.Option(help="For a CSV: the column that ranks the models.")] = "",
) -> None:
    """Write tables, statistics, figures and index.html for the results so far."""
    from orchestrator.planning.workloads import find_workload, installed_workloads

    if source.suffix.lower() in (".csv", ".tsv", ".txt"):
        from orchestrator.aggregate.report import write_csv_report

        workloads = {name: find_workload(name, Path.cwd()).workload for name in installed_workloads()}
        table = write_csv_report(source, workloads, out, metric)
    elif metric:
        raise BadInput("--metric is for a CSV. A sweep sets `primary_metric` in each grid.")
    else:
        from orchestrator.planning.reading import read_sweep
        from orchestrator.scheduling.inspection import view_sweep
        from orchestrator.scheduling.reporting import SweepReport

        sweep = read_sweep(source)
        table = SweepReport(sweep, view_sweep(sweep)).write(out)
    print(f"{table}\n\nReport: {out / 'index.html'}")
