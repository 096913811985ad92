"""The driver's side of the mirror. It never imports MLflow, and never waits for it until the end."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from orchestrator.contract import Cell, fingerprint
from orchestrator.store.blobs import encode
from orchestrator.store.view import SweepView
from orchestrator.tracking.entries import FINISH, Entry
from orchestrator.tracking.target import IMPATIENT, PRIVATE, Target

QUICK_FINISH_SECONDS = 5


class Feed:
    def __init__(self, target: Target, view: SweepView) -> None:
        self._target, self._view = target, view
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the writer, and tell it of every cell."""
        if self._process:
            return
        self._marker.unlink(missing_ok=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.tracking.writer"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**IMPATIENT, **os.environ, **PRIVATE},
            start_new_session=True,
        )
        self._send(vars(self._target))
        for cell in self._view.listed():
            self.changed(cell)

    def changed(self, cell: Cell) -> None:
        if entry := Entry.of(cell, self._view):
            self._send(entry.to_json())

    def catch_up(self, report: Path | None = None, *, hurry: bool = False) -> None:
        """Return when the mirror is complete or has failed. An embedded one that is complete is left alone."""
        entries = (Entry.of(cell, self._view) for cell in self._view.listed())
        stamp = fingerprint({entry.cell.id: entry.stamp for entry in entries if entry})
        if self._process is None and self._is_marked(stamp):
            return
        if self._process:
            for cell in self._view.listed():
                if self._view.state(cell)[0] != "done":  # such as those that were running
                    self.changed(cell)
        self.start()
        assert self._process
        if report:
            self._send({"folder": str(report), "stamp": stamp})
        self._send(FINISH)
        with suppress(subprocess.TimeoutExpired, OSError):
            if self._process.wait(QUICK_FINISH_SECONDS if hurry else None) == 0 and not self._target.server:
                self._marker.write_text(self._mark(stamp))

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError):
                self._process.communicate()

    @property
    def _marker(self) -> Path:
        return self._target.folder / f"{fingerprint(self._target.experiment)}.complete"

    def _mark(self, stamp: str) -> str:
        """Also changes when anybody else writes to the database, as deleting a run in the UI does."""
        return fingerprint([stamp, str(self._target.folder), self._target.database.stat().st_mtime_ns])

    def _is_marked(self, stamp: str) -> bool:
        with suppress(OSError):
            return not self._target.server and self._marker.read_text() == self._mark(stamp)
        return False

    def _send(self, message: object) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(encode(message) + b"\n")
                self._process.stdin.flush()
