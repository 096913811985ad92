"""Opens a sweep's store for reading, from any machine that reaches it."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.contract import Outcome
from orchestrator.planning.expand import make_plan
from orchestrator.planning.places import store_place, sweep_folder
from orchestrator.planning.plan import Plan
from orchestrator.planning.published import published_plan
from orchestrator.planning.sweep import Sweep
from orchestrator.store.lease import Leases
from orchestrator.store.ledger import Ledger, open_store
from orchestrator.store.view import SweepView


def view_sweep(sweep: Sweep, plan: Plan | None = None) -> SweepView:
    """Without `plan`, the one that the last run published is used if it still fits, so no dataset is read."""
    blobs = open_store(store_place(sweep))
    published = None if plan else published_plan(blobs, sweep)
    if published is None:
        plan = plan or make_plan(sweep)
        published = plan.cells, plan.blocked
    return SweepView(*published, Ledger(blobs), Leases(blobs, sweep_folder(sweep)).latest())


def reportable(view: SweepView) -> list[Outcome]:
    """A cell that is being redone counts as done, since its old result stands until it is replaced."""
    return [
        replace(view.outcome(cell), state="done")
        if view.stored(cell).generation.result
        else view.outcome(cell)
        for cell in view.listed()
    ]
