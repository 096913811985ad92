"""Makes a sweep's report, and keeps the latest one in its store."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from orchestrator.aggregate.output.folder import MANIFEST, listed_files, write_files
from orchestrator.contract import fingerprint
from orchestrator.planning.places import safe_name, sweep_folder
from orchestrator.planning.sweep import Sweep
from orchestrator.planning.workloads import Declared, find_workload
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
            "scipy.stats",
            "matplotlib.figure",
            "matplotlib.backends.backend_pdf",
        ):
            loader.submit(import_module, module)
        yield


class SweepReport:
    """Of the results as they are now."""

    def __init__(self, sweep: Sweep, view: SweepView) -> None:
        self._sweep, self._blobs, self._outcomes = sweep, view.ledger.blobs, reportable(view)
        self._prefix = f"{sweep_folder(sweep)}/report"
        facts = [
            [vars(o.cell), o.state, o.metrics, o.error, view.stored(o.cell).number] for o in self._outcomes
        ]
        self._stamp = fingerprint([version("foldsweep"), facts])
        last = get_json(self._blobs, f"{self._prefix}.json")
        self._kept = last if last and last["stamp"] == self._stamp else None

    def write(self, out: Path) -> str:
        """Gives the table for the terminal. The user's own sections may have been edited, so are made anew."""
        is_ours = all(each.is_installed for each in self._declared())
        return (is_ours and self._copy_from_bucket(out)) or self._make(out)

    def refresh(self) -> Report | None:
        """The store's own report, which is made only if the results have changed. None if there are none."""
        if not any(outcome.state == "done" for outcome in self._outcomes):
            return None
        blobs, prefix, sweep = self._blobs, self._prefix, self._sweep
        folder = blobs.folder / prefix if blobs.folder else sweep.folder / f"{safe_name(sweep.name)}-report"
        if self._kept and all((folder / name).exists() for name in self._kept["files"]):
            return Report(folder, self._kept["table"])
        if table := self._copy_from_bucket(folder):
            return Report(folder, table)
        table = self._make(folder)
        files = files_beneath(folder)
        if not blobs.folder:
            upload_files(blobs, prefix, files)
            blobs.delete(f"{prefix}/{name}" for name in blobs.keys(prefix) if name not in files)
        blobs.put(f"{prefix}.json", encode({"stamp": self._stamp, "table": table, "files": list(files)}))
        return Report(folder, table)

    def _declared(self) -> list[Declared]:
        return [find_workload(grid.workload, self._sweep.folder) for grid in self._sweep.grids]

    def _make(self, out: Path) -> str:
        from orchestrator.aggregate.report import write_report

        workloads = {each.name: each.workload for each in self._declared()}
        return write_report(self._sweep.name, self._outcomes, workloads, out)

    def _copy_from_bucket(self, out: Path) -> str | None:
        """Gives the table, if the bucket's report is up to date. Making it would fetch the prepared images."""
        if self._blobs.folder or not self._kept:
            return None
        names = listed_files(self._blobs.get(f"{self._prefix}/{MANIFEST}") or b"")
        contents = concurrently(lambda name: self._blobs.get(f"{self._prefix}/{name}"), names)
        files = {name: content for name, content in zip(names, contents, strict=True) if content is not None}
        if not names or len(files) < len(names):
            return None
        write_files(out, files)
        return str(self._kept["table"])
