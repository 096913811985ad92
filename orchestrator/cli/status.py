from orchestrator.cli.common import AsJson, SweepFile, cell_json, print_json, print_states


def status(sweep: SweepFile, as_json: AsJson = False) -> None:
    """Show the state of each cell, from any machine that reaches the store."""
    from orchestrator.planning.reading import read_sweep
    from orchestrator.scheduling.inspection import view_sweep

    read = read_sweep(sweep)
    view = view_sweep(read)
    lease = view.lease
    driver = {"host": lease.host, "pid": lease.pid} if view.driver else None
    if as_json:
        cells = [cell_json(view.outcome(cell)) for cell in view.listed()]
        print_json(
            {"name": read.name, "driver": driver, "gpu_hours": lease.gpu_seconds / 3600, "cells": cells}
        )
        return
    where = f"running on {lease.host} (process {lease.pid})" if driver else "not running"
    used = f"; {lease.gpu_seconds / 3600:.2f} GPU-hours so far" if lease.gpu_seconds else ""
    print(f"{read.name}: {where}{used}\n")
    print_states(view)
    running = {key: part for key, part in lease.progress.items() if driver and key in view.cells}
    print(
        "".join(f"\n{part:4.0%}  {view.cells[key].name}" for key, part in running.items()),
        end="\n" * bool(running),
    )
