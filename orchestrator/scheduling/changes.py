"""Starts cells afresh on request, and will not mix the results of two versions of the user's code unasked."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Literal

from orchestrator.aggregate.wording import count
from orchestrator.contract import BadInput
from orchestrator.planning.plan import Task
from orchestrator.store.checkpoints import committed_checkpoints
from orchestrator.store.records import record_name
from orchestrator.store.transfer import concurrently
from orchestrator.store.view import SweepView

Answer = Literal["redo", "keep"]


def answer_from(redo: bool, keep: bool) -> Answer | None:
    if redo and keep:
        raise BadInput("give --redo or --keep, not both")
    return "redo" if redo else "keep" if keep else None


def made_by_other_code(task: Task, view: SweepView) -> bool:
    """Whether the cell has a result or a checkpoint from the user's source as it no longer is."""
    current = view.current(task.cell)
    claims, kept = current.generation.claims, view.ledger.history(task.cell.id).kept_code
    if not (task.source.own_files and claims) or task.source.code in kept:
        return False
    if current.generation.result:
        return bool(claims.get(current.attempt.number, {}).get("code") != task.source.code)
    if all(claim["code"] == task.source.code for claim in claims.values()):
        return False
    newest = next(committed_checkpoints(view.ledger.blobs, task.cell.id, current.number), None)
    return newest is not None and claims[newest.attempt]["code"] != task.source.code


def settle_changes(tasks: Sequence[Task], view: SweepView, answer: Answer | None) -> None:
    """`redo` is for all of `tasks`. If the user has to be asked, it is for those that the change touches."""
    if answer != "redo":
        tasks = [task for task in tasks if made_by_other_code(task, view)]
    if not tasks:
        return
    if (answer or _ask(tasks)) == "keep":
        names = [record_name(task.cell.id, "keep", task.source.code) for task in tasks]
    else:
        # What is computed from a redone cell is redone with it, and needs no record of its own.
        started = {task.cell.id for task in tasks if view.current(task.cell).generation.claims}
        cells = [
            task.cell.id for task in tasks if task.cell.id in started and task.cell.upstream not in started
        ]
        names = [record_name(cell, "redo", str(view.ledger.history(cell).redone + 1)) for cell in cells]
    concurrently(view.ledger.write, names)


def _ask(tasks: Sequence[Task]) -> Answer:
    files = ", ".join(dict.fromkeys(name for task in tasks for name in task.source.own_files))
    news = (
        f"Your code ({files}) has changed under the results or checkpoints of {count(len(tasks), 'cell')}, "
        f"such as {tasks[0].cell.name}."
    )
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput(
            f"{news}\nRun again with --keep if the change does not affect them, or with --redo to start "
            "afresh (--only narrows it)."
        )
    from rich.prompt import Prompt

    print(news)
    return "redo" if Prompt.ask("Redo them, or keep them?", choices=["redo", "keep"]) == "redo" else "keep"
