from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import Address, Only


def doctor(
    source: Annotated[Path, typer.Argument(metavar="SWEEP|CLUSTER.yaml", help="A sweep, or a cluster file.")],
    only: Only = "",
    address: Address = None,
    cluster: Annotated[
        Path | None,
        typer.Option(help="A cluster file to check. Left out: cluster.yaml, if beside a sweep.py."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only check the cluster file, the store and the tracker.")
    ] = False,
) -> None:
    """Try the store, the tracker, the data, the weights and a few steps of each model on a real worker."""
    from orchestrator.doctor.checkup import examine
    from orchestrator.doctor.cluster_file import check_cluster_file, is_cluster_file
    from orchestrator.doctor.findings import Findings
    from orchestrator.planning.reading import read_sweep

    findings, beside = Findings(), source.with_name("cluster.yaml") if source.suffix == ".py" else None
    if is_cluster_file(source):
        check_cluster_file(source, findings)
    else:
        sweep = read_sweep(source)
        if cluster := cluster or (beside if beside and beside.is_file() and not address else None):
            check_cluster_file(cluster, findings, sweep)
        examine(sweep, findings, only=only, address=address, quick=quick)
    raise typer.Exit(findings.conclude())
