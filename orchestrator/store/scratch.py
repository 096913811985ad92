"""Temporary folders from which a store takes files cheaply."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from orchestrator.contract import StoreError
from orchestrator.store.blobs import Blobs
from orchestrator.store.machine import machine_id


@contextmanager
def scratch_folder(blobs: Blobs) -> Iterator[Path]:
    """A temporary folder, named so that `drop_abandoned_scratch` can tell when its owner has died."""
    try:
        blobs.scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=blobs.scratch, prefix=f"{machine_id()}-{os.getpid()}-"))
    except OSError as error:
        raise StoreError(f"cannot write in {blobs.scratch}: {error}") from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def drop_abandoned_scratch(blobs: Blobs) -> None:
    for folder in blobs.scratch.glob(f"{machine_id()}-*"):
        if not psutil.pid_exists(int(folder.name.split("-")[1])):
            shutil.rmtree(folder, ignore_errors=True)
