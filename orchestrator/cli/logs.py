from typing import Annotated

import typer

from orchestrator.cli.common import SweepFile


def logs(
    sweep: SweepFile,
    cell: Annotated[str, typer.Argument(help="A cell's id or name, or selectors such as model=unet,fold=3.")],
) -> None:
    """Print what each attempt at a cell wrote."""
    from datetime import datetime

    from orchestrator.planning.reading import read_sweep
    from orchestrator.planning.selection import select_one
    from orchestrator.scheduling.inspection import view_sweep
    from orchestrator.search.trials import TRIAL_PREFIX, plan_search

    read = read_sweep(sweep)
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
