"""Shows the progress of a run that another process is driving."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress

from orchestrator.contract import StoreError
from orchestrator.planning.plan import Plan
from orchestrator.scheduling.display import Bar, Display
from orchestrator.store.blobs import Blobs
from orchestrator.store.lease import RENEW_SECONDS, Leases
from orchestrator.store.ledger import Ledger
from orchestrator.store.view import SweepView


def follow(plan: Plan, blobs: Blobs, leases: Leases, display: Display) -> bool:
    """Return when that run has ended. True if it was asked to stop."""
    lease, ledger = leases.latest(), Ledger(blobs)
    if lease.is_live:
        display.say(
            f"Already running on {lease.host} (process {lease.pid}). Following it; Ctrl-C leaves it running."
        )
    try:
        while lease.is_live:
            view = SweepView(plan.cells, plan.blocked, ledger, lease)
            bars = [Bar(view.cells[c].name, part) for c, part in lease.progress.items() if c in view.cells]
            display.update(Counter(view.state(cell)[0] for cell in view.listed()), bars, None)
            time.sleep(RENEW_SECONDS * (1 + len(ledger.records) / 3000))
            with suppress(StoreError):
                lease = leases.latest()
                ledger.refresh()
    finally:
        display.clear()
    return lease.stopped
