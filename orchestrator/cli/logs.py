from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.common import SweepFile
from orchestrator.contract import BadInput

if TYPE_CHECKING:
    from orchestrator.planning.sweep import Sweep


def logs(
    sweep: SweepFile,
    cell: Annotated[
        str, typer.Argument(help="A cell's id or name, or selectors such as model=unet,fold=3.")
    ] = "",
) -> None:
    """Print what each attempt at a cell wrote; with no cell, what the last submitted run printed."""
    from datetime import datetime

    from orchestrator.planning.reading import read_sweep
    from orchestrator.planning.selection import select_one
    from orchestrator.scheduling.inspection import view_sweep
    from orchestrator.search.trials import TRIAL_PREFIX, plan_search

    read = read_sweep(sweep)
    if not cell:
        _print_submitted_run(read)
        return
    trials = plan_search(read)[0] if cell.startswith(TRIAL_PREFIX) else None
    view = view_sweep(trials.sweep if trials else read, trials)
    scores = [each for each in view.cells.values() if each.kind == "score" and cell in (each.id, each.name)]
    chosen = scores[0] if scores else select_one(list(view.listed()), cell)
    state, error = view.state(chosen)
    print(f"{chosen.id}: {state}" + (f" ({error})" if error else ""))
    stored = view.current(chosen)
    for attempt in stored.attempts():
        began = datetime.fromtimestamp(attempt.started).astimezone().isoformat(" ", "seconds")
        ending = attempt.ending or ("running" if state == "running" else "interrupted")
        print(f"\n--- attempt {attempt.number}, {began}, {attempt.device} of {attempt.host}: {ending}")
        print(stored.log(attempt.number), end="")


def _print_submitted_run(sweep: "Sweep") -> None:
    from orchestrator.planning.places import store_place, sweep_folder
    from orchestrator.store.ledger import open_store

    blobs, folder = open_store(store_place(sweep)), f"{sweep_folder(sweep)}/logs"
    if not (names := blobs.keys(folder)):
        raise BadInput(
            "name a cell. No run of this sweep was submitted to a cluster, so it has no log of its own."
        )
    print((blobs.get(f"{folder}/{max(names)}") or b"").decode(errors="replace"), end="")
