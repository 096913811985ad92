"""Where a sweep's store is, and where in it the sweep keeps its own files."""

import re

from orchestrator.contract import fingerprint
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.sweep import Sweep
from orchestrator.store.places import is_remote


def safe_name(name: str) -> str:
    """Fit for one part of a path or a key."""
    return re.sub(r"^\.|[^A-Za-z0-9._-]", "_", name)[:60]


def store_place(sweep: Sweep) -> str:
    return (
        sweep.store.rstrip("/")
        if is_remote(sweep.store)
        else str(LocalFiles(sweep.folder).resolve(sweep.store))
    )


def sweep_folder(sweep: Sweep) -> str:
    """Where the store keeps what belongs to the sweep and not to a cell."""
    safe = safe_name(sweep.name)
    return f"sweeps/{safe}" if safe == sweep.name else f"sweeps/{safe}-{fingerprint(sweep.name)[:8]}"
