"""Says why a cell has to run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from orchestrator.contract import Cell
from orchestrator.planning.params import spell
from orchestrator.planning.plan import Plan, Task
from orchestrator.store.view import SweepView

COMPARED = 20  # of a cell's outdated namesakes, the newest
_WORDS = {"data": "the dataset's content", "upstream": "the cell it needs"}


def reasons_to_run(plan: Plan, view: SweepView) -> dict[str, str]:
    """For each cell that is not done."""
    outdated: defaultdict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    claims = (record for name, record in view.ledger.records.items() if name.endswith("-claim.json"))
    for claim in sorted(claims, key=lambda claim: claim["time"]):
        if claim["cell"] not in plan.tasks:
            outdated[Cell(claim["cell"]).prefix][claim["cell"]] = claim["identity"]
    return {
        key: _reason(task, view, list(outdated[task.cell.prefix].values())[-COMPARED:])
        for key, task in plan.tasks.items()
        if not view.current(task.cell).generation.result
    }


def _reason(task: Task, view: SweepView, namesakes: list[Mapping[str, Any]]) -> str:
    current = view.current(task.cell)
    if current.generation.claims:
        return "failed before" if current.generation.last in current.generation.verdicts else "started before"
    if current.number:
        return "being redone"
    if not namesakes:
        return "new"
    fewest = min((_changes(old, task) for old in reversed(namesakes)), key=len)
    return f"changed: {', '.join(fewest)}"


def _changes(old: Mapping[str, Any], task: Task) -> list[str]:
    new = task.identity
    changes = [
        _WORDS.get(name) or f"{name} {spell(old.get(name))} -> {spell(new.get(name))}"
        for name in sorted({*old, *new} - {"params"})
        if old.get(name) != new.get(name)
    ]
    before, after = old.get("params", {}), new.get("params", {})
    return changes + [
        f"{name} {spell(before.get(name, 'default'))} -> {spell(task.cell.params.get(name, 'default'))}"
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]
