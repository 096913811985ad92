from contextlib import closing
from typing import Annotated

import typer

from orchestrator.cli.common import SweepFile


def ui(
    sweep: SweepFile, port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000
) -> None:
    """Catch MLflow up with the store, and serve its UI."""
    from orchestrator.planning.reading import read_sweep
    from orchestrator.scheduling.inspection import view_sweep
    from orchestrator.scheduling.reporting import SweepReport
    from orchestrator.store.machine import machine_id
    from orchestrator.tracking.feed import Feed
    from orchestrator.tracking.server import serve
    from orchestrator.tracking.target import Target, without_credentials

    read = read_sweep(sweep)
    view = view_sweep(read)
    blobs = view.ledger.blobs
    target = Target(read.name, blobs.place, read.tracking)
    same_mirror = target.server or blobs.folder or view.lease.machine == machine_id()
    if not (view.driver and same_mirror):  # a live run is that mirror's one writer
        print("Catching MLflow up with the store.", flush=True)
        report = None if view.driver else SweepReport(read, view).refresh()
        with closing(Feed(target, view)) as feed:
            feed.catch_up(report.folder if report else None)
    if target.server:
        print(f"The experiment '{read.name}' is at {without_credentials(target.server)}")
    else:
        serve(target, port)
