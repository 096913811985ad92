"""Which of the selected cells predict together. Imports nothing heavy."""

from collections.abc import Sequence

from orchestrator.contract import BadInput, Outcome, fingerprint

SHOWN = 6


def choose_members(selected: Sequence[Outcome]) -> list[Outcome]:
    """The train cells, which must all be done and differ in nothing but fold and seed."""
    members = [outcome for outcome in selected if outcome.cell.kind == "train"]
    if not members:
        raise BadInput("--cell selects no train cell. `foldsweep status` lists the cells.")
    models = {
        (cell.workload, cell.model, cell.variant, cell.dataset, fingerprint(dict(cell.params))): cell
        for cell in reversed([member.cell for member in members])
    }
    if len(models) > 1:
        first, *_ = cells = sorted(models.values(), key=lambda cell: cell.name)
        raise BadInput(
            f"an ensemble is the folds and seeds of one model on one dataset, but here are {len(cells)}: "
            f"{_some([cell.name for cell in cells])}. Choose one with, for example, "
            f"--cell workload={first.workload},model={first.model},dataset={first.dataset} "
            f"(and any varied parameter, as in lr=0.001), or take one cell with --cell {first.id}"
        )
    if unfinished := [
        f"{member.cell.name} is {member.state}" for member in members if member.state != "done"
    ]:
        raise BadInput(
            f"not every chosen cell is done: {_some(unfinished)}. "
            "Run the sweep, or choose a finished fold or seed."
        )
    return members


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:SHOWN]) + (f" and {len(names) - SHOWN} more" if len(names) > SHOWN else "")
