"""The user's files as `foldsweep push` left them in the store, for a machine that lacks them."""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.contract import BadInput, fingerprint
from orchestrator.planning.files import LocalFiles
from orchestrator.planning.places import store_place, sweep_folder
from orchestrator.planning.sweep import Sweep
from orchestrator.store.blobs import Blobs, get_json
from orchestrator.store.machine import cache_folder, machine_lock
from orchestrator.store.places import is_remote, open_blobs
from orchestrator.store.transfer import checksum_file, inside, local_copy

CONTENTS = "pushed"  # a key for each distinct file, named by its checksum
LISTING = "pushed.json"  # in the sweep's folder
PLACED = ".foldsweep-pushed.json"


def listing_key(sweep: Sweep) -> str:
    return f"{sweep_folder(sweep)}/{LISTING}"


@dataclass(frozen=True)
class Pushed:
    blobs: Blobs
    time: str
    places: dict[str, str]  # from a path as the sweep spells it to a file or folder of `data`
    data: dict[str, str]  # checksums, by name in one tree
    code: dict[str, str]  # checksums, by name beside the sweep file

    @staticmethod
    def of(sweep: Sweep) -> Pushed | None:
        if not is_remote(sweep.store):
            return None
        blobs = open_blobs(store_place(sweep))
        listing = get_json(blobs, listing_key(sweep))
        return Pushed(blobs, **listing) if listing else None

    @property
    def stamp(self) -> str:
        return fingerprint([self.places, self.data, self.code])

    @cached_property
    def tree(self) -> Path:
        """A local copy of `data`. Only the files that are new since an earlier push are fetched."""
        root = cache_folder() / "copies" / fingerprint([self.blobs.place, self.data])
        with machine_lock(str(root)):
            contents = self._fetch(self.data.values())
            for name, checksum in self.data.items():
                if not (target := _beneath(root, name)).exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.hardlink_to(contents / checksum)
        return root

    def place_code(self, folder: Path) -> None:
        """Copy the code into `folder`. A file that was not put there by this, or has been edited, stays."""
        record = folder / PLACED
        placed = json.loads(record.read_text()) if record.exists() else {}
        contents = self._fetch(self.code.values())
        for name, checksum in self.code.items():
            target = _beneath(folder, name)
            present = checksum_file(target) if target.exists() else None
            if present != checksum and present in (None, placed.get(name)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(contents / checksum, target)
                placed[name] = checksum
                record.write_text(json.dumps(placed))
            elif present != checksum:
                print(f"Using {target} as it is on this machine, and not the one that was pushed.")

    def _fetch(self, checksums: Collection[str]) -> Path:
        try:
            return local_copy(self.blobs, CONTENTS, set(checksums))
        except FileNotFoundError as error:
            raise BadInput(f"{error}. Run `foldsweep push` again.") from None


class SweepFiles(LocalFiles):
    """A path that is not on this machine stands for what was pushed under that name."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep.folder)
        self._sweep = sweep

    @cached_property
    def _pushed(self) -> Pushed | None:
        return Pushed.of(self._sweep)

    def locate(self, place: str) -> Path:
        try:
            return super().locate(place)
        except BadInput as error:
            if is_remote(place) or not is_remote(self._sweep.store):
                raise
            if self._pushed and place in self._pushed.places:
                return _beneath(self._pushed.tree, self._pushed.places[place])
            raise BadInput(f"{error}. If it is on another machine, run `foldsweep push` there.") from None


def _beneath(folder: Path, name: str) -> Path:
    return folder / inside(name, "pushed")
