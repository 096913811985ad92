from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.common import AsJson, SweepFile, cell_json, print_json, print_states

if TYPE_CHECKING:
    from orchestrator.planning.estimate import Estimate

MOST_REASONS = 20


def plan(
    sweep: SweepFile,
    as_json: AsJson = False,
    gpus: Annotated[int, typer.Option(min=1, help="How many GPUs the estimate is for.")] = 1,
    price: Annotated[float | None, typer.Option(min=0, help="What one GPU costs an hour.")] = None,
) -> None:
    """Show what would run and why, with its time, cost and disk space. Changes nothing."""
    from orchestrator.planning.estimate import estimate
    from orchestrator.planning.expand import make_plan
    from orchestrator.planning.reading import read_sweep
    from orchestrator.planning.reasons import reasons_to_run
    from orchestrator.scheduling.changes import made_by_other_code
    from orchestrator.scheduling.inspection import view_sweep

    planned = make_plan(read_sweep(sweep))
    view = view_sweep(planned.sweep, planned)
    reasons = {key: why for key, why in reasons_to_run(planned, view).items() if key not in planned.blocked}
    expected = estimate(planned, [planned.tasks[key] for key in reasons], view.ledger.blobs, gpus, price)
    outdated = {key for key, task in planned.tasks.items() if made_by_other_code(task, view)}
    if as_json:
        cells = [
            {
                **cell_json(view.outcome(cell)),
                "reason": reasons.get(cell.id),
                "code_changed": cell.id in outdated,
            }
            for cell in view.listed()
        ]
        print_json({"name": planned.sweep.name, "estimate": asdict(expected), "cells": cells})
        return
    kinds = Counter(cell.kind for cell in planned.cells)
    print(f"{planned.sweep.name}: {', '.join(f'{n} {kind}' for kind, n in kinds.items())} cells\n")
    print_states(view)
    print(f"\nTo run: {len(reasons) or 'nothing'}")
    for reason, count in Counter(reasons.values()).most_common(MOST_REASONS):
        print(f"  {count} {reason}")
    if outdated:
        print(f"Your code has changed under {len(outdated)} cells; `run` will want --redo or --keep.")
    if reasons:
        _print_estimate(expected, gpus)


def _print_estimate(expected: "Estimate", gpus: int) -> None:
    from orchestrator.scheduling.display import duration

    if expected.device_hours is None or expected.wall_hours is None:
        print(
            "Time:   not known, since this store has no measured speed for some of these cells. Run one first."
        )
    else:
        scaled = expected.cells - expected.timed_cells
        print(
            f"Time:   {expected.device_hours:.3g} hours of one {expected.device}; about "
            f"{duration(expected.wall_hours * 3600)} on {gpus}. Projected from measured speeds"
            + (f", for {scaled} cells from those of other models." if scaled else ".")
        )
    if expected.cost is not None:
        print(f"Cost:   {expected.cost:,.2f}")
    known = f"up to {max(expected.disk_bytes / 1e9, 0.1):,.1f} GB more"
    print(
        f"Disk:   {known if expected.disk_bytes else 'not known: the workload does not say what it stores'}"
    )
