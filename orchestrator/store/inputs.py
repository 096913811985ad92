"""Folders that cells read (prepared data, splits, weights, code), built once per store."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from orchestrator.contract import Input
from orchestrator.store.blobs import Blobs, delete_beneath, encode, get_json
from orchestrator.store.machine import machine_lock
from orchestrator.store.scratch import scratch_folder
from orchestrator.store.transfer import files_beneath, local_copy, upload_files


def manifest_key(key: str) -> str:
    return f"inputs/{key}/input.json"


def input_folder(blobs: Blobs, key: str) -> Path | None:
    manifest = get_json(blobs, manifest_key(key))
    return local_copy(blobs, manifest["folder"], manifest["files"]) if manifest else None


class InputBuilder:
    """`contract.Builder` for a store. `show` gets the label and progress of the input being built."""

    def __init__(self, blobs: Blobs, show: Callable[[str, int, int], None] = lambda *_: None) -> None:
        self._blobs = blobs
        self._show = show
        self._building: list[str] = []
        self._present: set[str] = set()

    def need(self, other: Input) -> Path:
        self.ensure(other)
        folder = input_folder(self._blobs, other.key)
        assert folder
        return folder

    def progress(self, done: int, total: int) -> None:
        self._show(self._building[-1], done, total)

    def ensure(self, wanted: Input) -> None:
        if wanted.key not in self._present:
            with machine_lock(self._blobs.place, wanted.key):
                if not self._is_whole(wanted.key):
                    self._build(wanted)
            self._present.add(wanted.key)

    def _is_whole(self, key: str) -> bool:
        manifest = get_json(self._blobs, manifest_key(key))
        if manifest and manifest["files"].items() <= self._blobs.keys(manifest["folder"]).items():
            return True
        if manifest:
            delete_beneath(self._blobs, f"inputs/{key}")
        return False

    def _build(self, wanted: Input) -> None:
        # A builder on another machine may race us, so each writes apart and one manifest wins.
        prefix = f"inputs/{wanted.key}/{uuid4().hex[:8]}"
        self._building.append(wanted.label)
        try:
            self.progress(0, 1)
            with scratch_folder(self._blobs) as folder:
                wanted.build(folder, self)
                files = upload_files(self._blobs, prefix, files_beneath(folder))
            self.progress(1, 1)
        finally:
            self._building.pop()
        manifest = {"label": wanted.label, "folder": prefix, "files": files}
        if not self._blobs.create(manifest_key(wanted.key), encode(manifest)):
            delete_beneath(self._blobs, prefix)
