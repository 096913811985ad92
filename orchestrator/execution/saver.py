"""Decides when an attempt checkpoints, and writes its checkpoints in the background."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from orchestrator.contract import Point, StoreError
from orchestrator.execution.state import dump, snapshot
from orchestrator.store.blobs import Blobs
from orchestrator.store.checkpoints import (
    KEPT,
    Checkpoint,
    committed_checkpoints,
    drop_checkpoints,
    read_checkpoint,
    write_checkpoint,
)
from orchestrator.store.ledger import is_superseded
from orchestrator.store.records import AttemptId
from orchestrator.store.transfer import checksum_file, files_beneath

USUAL_SECONDS = 60
STRETCH = 20  # by default, saving may take a twentieth of the time


class Superseded(BaseException):
    """A later attempt has taken over the cell, so this one must write nothing more."""


class Saver:
    def __init__(
        self,
        blobs: Blobs,
        attempt: AttemptId,
        scratch: Path,
        every: float | None,
        on_saved: Callable[[], None],
    ) -> None:
        self.artifacts = scratch / "artifacts"
        self.artifacts.mkdir()
        self.saved = 0
        self._blobs, self._attempt, self._every, self._on_saved = blobs, attempt, every, on_saved
        self._staging = scratch / "staging"
        self._kept: list[Checkpoint] = []
        self._stored_files: set[str] = set()
        self._last_time = time.monotonic()
        self._save_seconds = 0.0
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def load(self) -> tuple[bytes, list[Point]] | None:
        """The newest whole checkpoint. Its artifacts are put back."""
        if self._attempt.number == 1:
            return None
        for checkpoint in committed_checkpoints(self._blobs, self._attempt.cell, self._attempt.generation):
            if (state := read_checkpoint(self._blobs, checkpoint, self.artifacts)) is not None:
                self._kept = [checkpoint]
                return state, checkpoint.points
            print(f"foldsweep: skipping the damaged checkpoint {checkpoint.state_key}", file=sys.stderr)
            shutil.rmtree(self.artifacts)
            self.artifacts.mkdir()
        return None

    @property
    def is_due(self) -> bool:
        if self._every is not None:
            return time.monotonic() - self._last_time >= self._every
        busy = self._writing is not None and not self._writing.done()
        interval = max(USUAL_SECONDS, STRETCH * self._save_seconds)
        return not busy and time.monotonic() - self._last_time >= interval

    def save(self, state: Mapping[str, Any], points: Sequence[Point]) -> None:
        self.wait()
        self._last_time = time.monotonic()
        taken = snapshot(state)
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir()
        artifacts, new_files = {}, {}
        for name, path in files_beneath(self.artifacts).items():
            artifacts[name] = checksum = checksum_file(path)
            if checksum not in self._stored_files:
                new_files[checksum] = shutil.copyfile(path, self._staging / checksum)
        self._writing = self._writer.submit(self._write, taken, list(points), artifacts, new_files)

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(
        self,
        taken: dict[str, Any],
        points: list[Point],
        artifacts: dict[str, str],
        new_files: dict[str, Path],
    ) -> None:
        try:
            if is_superseded(self._blobs, self._attempt):
                raise Superseded
            checkpoint = write_checkpoint(
                self._blobs, self._attempt, self.saved + 1, dump(taken), points, artifacts, new_files
            )
            self.saved += 1
            self._kept = [*self._kept, checkpoint][-KEPT:]
            self._stored_files = set(artifacts.values())
            self._on_saved()
            drop_checkpoints(self._blobs, self._attempt, keep=self._kept)
            self._save_seconds = time.monotonic() - self._last_time
        except StoreError as error:
            # The work so far is still in memory, so going on loses less than ending the attempt.
            print(f"foldsweep: a checkpoint was not saved: {error}", file=sys.stderr)
