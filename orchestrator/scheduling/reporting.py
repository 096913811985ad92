"""Makes a sweep's report, and keeps the latest one in its store."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from orchestrator.contract import Workload, fingerprint
from orchestrator.planning.plan import safe_name, sweep_folder
from orchestrator.planning.sweep import Sweep
from orchestrator.planning.workloads import find_workload
from orchestrator.scheduling.inspection import reportable
from orchestrator.store.blobs import encode, get_json
from orchestrator.store.transfer import concurrently, files_beneath, upload_files
from orchestrator.store.view import SweepView


@dataclass(frozen=True)
class Report:
    folder: Path
    table: str


@contextmanager
def loading_report_libraries() -> Iterator[None]:
    """They take seconds to import, which the driver can spend while it waits for cells."""
    with ThreadPoolExecutor(1) as loader:
        for module in (
            "orchestrator.aggregate.report",
            "matplotlib.figure",
            "matplotlib.backends.backend_pdf",
        ):
            loader.submit(import_module, module)
        yield


def write_sweep_report(sweep: Sweep, view: SweepView, out: Path) -> str:
    from orchestrator.aggregate.report import write_report

    declared = [find_workload(grid.workload, sweep.folder) for grid in sweep.grids]
    # The user's own report sections may have been edited since.
    if all(each.is_installed for each in declared) and (table := _copy_from_bucket(sweep, view, out)):
        return table
    workloads: dict[str, Workload] = {each.name: each.workload for each in declared}
    return write_report(sweep.name, reportable(view), workloads, out)


def refresh_report(sweep: Sweep, view: SweepView) -> Report | None:
    """The report of the results as they are, which is made only if they have changed. None if there are none."""
    outcomes, blobs = reportable(view), view.ledger.blobs
    if not any(outcome.state == "done" for outcome in outcomes):
        return None
    prefix = f"{sweep_folder(sweep)}/report"
    folder = blobs.folder / prefix if blobs.folder else sweep.folder / f"{safe_name(sweep.name)}-report"
    stamp, last = _stamp(view), get_json(blobs, f"{prefix}.json")
    if last and last["stamp"] == stamp and all((folder / name).exists() for name in last["files"]):
        return Report(folder, last["table"])
    if table := _copy_from_bucket(sweep, view, folder):
        return Report(folder, table)
    table = write_sweep_report(sweep, view, folder)
    files = files_beneath(folder)
    if not blobs.folder:
        upload_files(blobs, prefix, files)
        blobs.delete(f"{prefix}/{name}" for name in blobs.keys(prefix) if name not in files)
    blobs.put(f"{prefix}.json", encode({"stamp": stamp, "table": table, "files": list(files)}))
    return Report(folder, table)


def _stamp(view: SweepView) -> str:
    facts = [
        [vars(o.cell), o.state, o.metrics, o.error, view.stored(o.cell).number] for o in reportable(view)
    ]
    return fingerprint([version("foldsweep"), facts])


def _copy_from_bucket(sweep: Sweep, view: SweepView, out: Path) -> str | None:
    """Gives the table, if the bucket's report is up to date. Making it again would fetch the prepared images."""
    from orchestrator.aggregate.output.folder import MANIFEST, write_files

    blobs, prefix = view.ledger.blobs, f"{sweep_folder(sweep)}/report"
    last = None if blobs.folder else get_json(blobs, f"{prefix}.json")
    if not last or last["stamp"] != _stamp(view):
        return None
    names = (blobs.get(f"{prefix}/{MANIFEST}") or b"").decode().split()
    contents = concurrently(lambda name: blobs.get(f"{prefix}/{name}"), names)
    files = {name: content for name, content in zip(names, contents, strict=True) if content is not None}
    if not names or len(files) < len(names) or any(name.startswith("/") or ".." in name for name in names):
        return None
    write_files(out, files)
    return str(last["table"])
