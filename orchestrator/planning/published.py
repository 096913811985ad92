"""The copy of the plan that `run` leaves in the store, so that other commands need no dataset."""

import gzip
import json
from typing import Any

from orchestrator.contract import Cell, fingerprint
from orchestrator.planning.places import sweep_folder
from orchestrator.planning.plan import Plan
from orchestrator.planning.sweep import Sweep
from orchestrator.store.blobs import Blobs, encode


def publish_plan(blobs: Blobs, plan: Plan) -> None:
    published = {
        "definition": _definition(plan.sweep),
        "cells": [vars(cell) for cell in plan.cells],
        "blocked": plan.blocked,
    }
    blobs.put(f"{sweep_folder(plan.sweep)}/plan.json.gz", gzip.compress(encode(published), compresslevel=1))


def published_plan(blobs: Blobs, sweep: Sweep) -> tuple[list[Cell], dict[str, str]] | None:
    """The cells and the blocked ones as of the last `run`, unless the sweep has been edited since."""
    published = _read_published(blobs, sweep_folder(sweep))
    if published is None or published["definition"] != _definition(sweep):
        return None
    return [Cell(**fields) for fields in published["cells"]], published["blocked"]


def published_cells(blobs: Blobs, folder: str) -> list[str]:
    """The ids in the last plan of whichever sweep keeps its files in `folder`."""
    return [cell["id"] for cell in (_read_published(blobs, folder) or {"cells": ()})["cells"]]


def _read_published(blobs: Blobs, folder: str) -> Any:
    data = blobs.get(f"{folder}/plan.json.gz")
    return json.loads(gzip.decompress(data)) if data else None


def _definition(sweep: Sweep) -> str:
    described = sweep.model_dump(include={"datasets", "grids"}, exclude_defaults=True)
    return fingerprint(json.loads(json.dumps(described, default=str)))
