"""Which of the selected cells predict together. Imports nothing heavy."""

from collections.abc import Sequence

from orchestrator.aggregate.wording import listing
from orchestrator.contract import BadInput, Outcome

SHOWN = 6


def choose_members(selected: Sequence[Outcome]) -> list[Outcome]:
    """The train cells, which must all be done and be the folds and seeds of one row of the tables.

    Their other parameters may differ, as they do after a search.
    """
    members = [outcome for outcome in selected if outcome.cell.kind == "train"]
    if not members:
        raise BadInput("--cell selects no train cell. `foldsweep status` lists the cells.")
    models = {
        (cell.workload, cell.model, cell.variant, cell.dataset, cell.params.get("image_size")): cell
        for cell in reversed([member.cell for member in members])
    }
    if len(models) > 1:
        first, *_ = cells = sorted(models.values(), key=lambda cell: cell.name)
        raise BadInput(
            f"an ensemble is the folds and seeds of one model on one dataset, but here are {len(cells)}: "
            f"{listing((cell.name for cell in cells), SHOWN)}. Choose one with, for example, "
            f"--cell workload={first.workload},model={first.model},dataset={first.dataset} "
            f"(and any varied parameter, as in lr=0.001), or take one cell with --cell {first.id}"
        )
    if unfinished := [
        f"{member.cell.name} is {member.state}" for member in members if member.state != "done"
    ]:
        raise BadInput(
            f"not every chosen cell is done: {listing(unfinished, SHOWN)}. "
            "Run the sweep, or choose a finished fold or seed."
        )
    return members
