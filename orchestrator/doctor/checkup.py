"""The checks of a sweep, from the quickest to the slowest."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from unittest import mock
from uuid import uuid4

from orchestrator.aggregate.wording import count
from orchestrator.contract import StoreError
from orchestrator.doctor.cluster_file import PLACEHOLDER
from orchestrator.doctor.findings import Findings
from orchestrator.execution.cluster import connected, is_embedded
from orchestrator.execution.shared_store import refuse_unshared_store
from orchestrator.planning.expand import make_plan
from orchestrator.planning.places import store_place
from orchestrator.planning.plan import Task
from orchestrator.planning.selection import select
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.inspection import view_sweep
from orchestrator.scheduling.jobs import Jobs
from orchestrator.store.blobs import Blobs, delete_beneath
from orchestrator.store.ledger import open_store
from orchestrator.store.places import open_blobs
from orchestrator.tracking.target import IMPATIENT, PRIVATE

PROOF = "proof"


def examine(
    sweep: Sweep, findings: Findings, *, only: str = "", address: str | None = None, quick: bool = False
) -> None:
    """Prepared data and weights stay in the store for `run`. Nothing else does."""
    if left := dict.fromkeys(PLACEHOLDER.findall(repr(sweep.model_dump()))):
        findings.problem(str(sweep.file or sweep.name), f"replace {', '.join(left)}")
        return
    refuse_unshared_store(store_place(sweep), address)
    _check_tracker(sweep.tracking, findings)
    try:
        with _throwaway_store(store_place(sweep)) as throwaway:
            _check_store(throwaway)
            findings.ok("store", f"{store_place(sweep)} can be written, read and listed")
            if not quick:
                _check_cells(sweep, only, address, throwaway, findings)
    except StoreError as error:
        findings.problem("store", str(error))


@contextmanager
def _throwaway_store(place: str) -> Iterator[Blobs]:
    """Inside the sweep's store, so that it meets the same rights and the same mounts."""
    blobs, prefix = open_store(place, create=True), f"doctor/{uuid4().hex[:8]}"
    try:
        yield open_blobs(f"{place}/{prefix}")
    finally:
        delete_beneath(blobs, prefix)
        if blobs.folder:
            shutil.rmtree(blobs.folder / prefix, ignore_errors=True)
            with suppress(OSError):
                (blobs.folder / prefix).parent.rmdir()


def _check_store(blobs: Blobs) -> None:
    blobs.create(PROOF, b"first")
    if blobs.create(PROOF, b"second") or blobs.get(PROOF) != b"first":
        raise StoreError("it ignores create-only writes, so two attempts could overwrite each other")
    if PROOF not in blobs.keys(""):
        raise StoreError("its listing lacks a key that was just written")


def _check_tracker(server: str | None, findings: Findings) -> None:
    if server is None:
        findings.ok("tracker", "embedded, so there is no server to reach")
        return
    with mock.patch.dict(os.environ, IMPATIENT | PRIVATE):
        from mlflow import MlflowClient

        try:
            MlflowClient(server).search_experiments(max_results=1)
        except Exception as error:  # its kind depends on the address's scheme
            findings.problem("tracker", f"{server} does not answer as MLflow: {str(error)[:300]}")
        else:
            findings.ok("tracker", f"{server} answers")


def _check_cells(sweep: Sweep, only: str, address: str | None, throwaway: Blobs, findings: Findings) -> None:
    plan = make_plan(sweep)
    tasks = [plan.tasks[cell.id] for cell in select(plan.cells, only)]
    jobs = Jobs(plan, view_sweep(sweep, plan), in_place=is_embedded(address))
    reasons = plan.blocked | jobs.prepare(tasks, findings.display)
    for reason, cells in Counter(reasons[t.cell.id] for t in tasks if t.cell.id in reasons).items():
        findings.problem(f"{count(cells, 'cell')} blocked", reason)
    if not (ready := [task for task in tasks if task.cell.id not in reasons]):
        return
    findings.ok("data and weights", f"ready for {len(ready)} of {len(tasks)} cells")
    with connected(address):
        from orchestrator.doctor.rehearsals import Rehearsals  # Ray reads its settings on import

        Rehearsals(jobs, _one_for_each_model(ready), throwaway, PROOF, findings).run()


def _one_for_each_model(tasks: Sequence[Task]) -> list[Task]:
    """Its largest training, which is the likeliest to run out of memory."""
    largest: dict[tuple[str, str], Task] = {}
    for task in (task for task in tasks if task.cell.kind == "train"):
        key = task.cell.workload, task.cell.model
        largest[key] = max(largest.get(key, task), task, key=lambda each: each.cost.work)
    return list(largest.values())
