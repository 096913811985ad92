"""Puts the local files that a sweep reads in its store."""

from __future__ import annotations

import ast
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.contract import BadInput, parse_source
from orchestrator.planning.code import module_file
from orchestrator.planning.expand import make_plan
from orchestrator.planning.files import LocalFiles, visible_files
from orchestrator.planning.places import store_place
from orchestrator.planning.plan import Plan, sources_of
from orchestrator.planning.pushed import CONTENTS, listing_key
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.display import Display
from orchestrator.store.blobs import Blobs, encode
from orchestrator.store.ledger import open_store
from orchestrator.store.places import is_remote

UPLOADS_AT_ONCE = 16


class _Noting(LocalFiles):
    """Notes what planning asks for, which includes files that a dataset only points at."""

    def __init__(self, base: Path) -> None:
        super().__init__(base)
        self.places: dict[str, Path] = {}
        self.read: set[Path] = set()

    def locate(self, place: str) -> Path:
        path = super().locate(place)
        if not is_remote(place):
            self.places[place] = path
        return path

    def digests(self, paths: Sequence[Path]) -> list[str]:
        self.read.update(Path(os.path.normpath(p)) for p in paths if not p.is_relative_to(self.cache))
        return super().digests(paths)


def push_files(sweep: Sweep, display: Display) -> None:
    if not is_remote(sweep.store):
        raise BadInput(f"`push` is for a store in S3, and this sweep's is the folder {store_place(sweep)}")
    blobs, files = open_store(store_place(sweep), create=True), _Noting(sweep.folder)
    code = _code(make_plan(sweep, files))
    places = files.places
    paths = sorted(files.read.union(*(visible_files(path).values() for path in places.values())))
    root = os.path.commonpath([path.parent for path in (*paths, *places.values())] or [sweep.folder])
    everything = list({*paths, *code.values()})
    checksums = dict(zip(everything, files.digests(everything), strict=True))
    sent = _upload({checksum: path for path, checksum in checksums.items()}, blobs, display)
    listing = {
        "time": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        "places": {place: path.relative_to(root).as_posix() for place, path in places.items()},
        "data": {path.relative_to(root).as_posix(): checksums[path] for path in paths},
        "code": {name: checksums[path] for name, path in code.items()},
    }
    blobs.put(listing_key(sweep), encode(listing))  # last, so that a push cut short changes nothing
    for name in dict.fromkeys([*places, *code]):
        display.say(f"  {name}")
    size = sum(path.stat().st_size for path in sent) / 1e6
    display.say(f"{blobs.place} has all {len(checksums):,} files. Sent {len(sent):,} ({size:,.1f} MB).")
    if imported := _imported_at_once(sweep):
        display.say(
            f"{sweep.file} imports {imported[0]} as it starts, before pushed code has reached the head. For "
            f"`ray submit`, write '{imported[0]}:NAME' as text, or import it inside the function that uses it.",
            "yellow",
        )


def _code(plan: Plan) -> dict[str, Path]:
    """By name beside the sweep file. That file itself is left out: it travels with each submission."""
    sweep = plan.sweep
    code: dict[str, Path] = {}
    for source in sources_of(plan.tasks.values()):
        code |= source.own_files
    for path in map(plan.files.locate, sweep.code):
        if name := plan.name_beside(path):
            code |= visible_files(path, name)
    return {name: path for name, path in code.items() if not (sweep.file and path.samefile(sweep.file))}


def _upload(files: Mapping[str, Path], blobs: Blobs, display: Display) -> list[Path]:
    present = blobs.keys(CONTENTS)
    missing = {checksum: path for checksum, path in files.items() if checksum not in present}
    pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
    try:
        for done, _ in enumerate(pool.map(lambda c: blobs.upload(f"{CONTENTS}/{c}", missing[c]), missing)):
            display.preparing("the copy in the store", done, len(missing))
    finally:
        pool.shutdown(cancel_futures=True)
        display.clear()
    return list(missing.values())


def _imported_at_once(sweep: Sweep) -> list[str]:
    if sweep.file is None or sweep.file.suffix != ".py":
        return []
    statements = parse_source(sweep.file).body
    modules = [alias.name for node in statements if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in statements if isinstance(node, ast.ImportFrom) and node.module]
    return [module for module in modules if module_file(sweep.folder, module)]
