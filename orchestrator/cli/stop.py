import time

import typer

from orchestrator.cli.common import SweepFile


def stop(sweep: SweepFile) -> None:
    """Have a running sweep or search checkpoint its cells and end, and wait until it has."""
    from orchestrator.execution.job import STOP_SECONDS
    from orchestrator.planning.places import store_place, sweep_folder
    from orchestrator.planning.reading import read_sweep
    from orchestrator.search.trials import searching
    from orchestrator.store.lease import Leases
    from orchestrator.store.ledger import open_store

    read = read_sweep(sweep)
    blobs = open_store(store_place(read))
    both = [Leases(blobs, sweep_folder(each)) for each in (read, searching(read))]
    live = [(leases, lease) for leases in both if (lease := leases.latest()).is_live]
    if not live:
        print(f"{read.name} is not running.")
        return
    for leases, lease in live:
        leases.ask_to_stop(lease)
        print(
            f"Asked the run on {lease.host} to stop. Cells have {STOP_SECONDS} s to checkpoint.", flush=True
        )
    deadline = time.monotonic() + 4 * STOP_SECONDS
    for leases, lease in live:
        while (now := leases.latest()).is_live and now.number == lease.number:
            if time.monotonic() > deadline:
                print(f"It has not ended yet. It is process {lease.pid} on {lease.host}.")
                raise typer.Exit(1)
            time.sleep(0.5)
    print("Stopped. Running it again goes on from the checkpoints.")
