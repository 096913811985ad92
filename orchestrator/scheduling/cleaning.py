"""Finds what a store no longer needs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from orchestrator.contract import BadInput
from orchestrator.planning.published import published_cells
from orchestrator.planning.pushed import CONTENTS, LISTING
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.inspection import view_sweep
from orchestrator.store.blobs import Blobs, get_json
from orchestrator.store.folder import FolderBlobs
from orchestrator.store.inputs import manifest_key
from orchestrator.store.lease import Leases
from orchestrator.store.ledger import INDEX, Ledger
from orchestrator.store.records import cell_hash
from orchestrator.store.scratch import drop_abandoned_scratch

_CELL_KEY = re.compile(r"(.+?-[0-9a-f]{16})/g(\d+)/a(\d+)/([^/]+).*", re.DOTALL)
SMALL_INPUT_BYTES = 2**20  # splits are small, and must stay as they were first made
Garbage = Iterator[tuple[str, str, int]]  # what it is, its key and its size


def clean_store(sweep: Sweep, *, outdated: bool, inputs: bool, dry_run: bool) -> dict[str, int]:
    """The bytes freed, by what they were."""
    view = view_sweep(sweep)
    ledger, blobs = view.ledger, view.ledger.blobs
    folders = {f"sweeps/{name.partition('/')[0]}" for name in blobs.keys("sweeps")}
    if live := [folder for folder in folders if Leases(blobs, folder).latest().is_live]:
        raise BadInput(
            f"{live[0].removeprefix('sweeps/')} is running in this store. Clean it when that has ended."
        )
    listed = {*view.cells, *(cell for folder in folders for cell in published_cells(blobs, folder))}
    # Records go first: a cell must never look done once its files are gone.
    garbage = [*(_unlisted_records(ledger, listed) if outdated else ())]
    garbage += [*_cell_files(ledger, listed if outdated else None), *_input_files(blobs, inputs)]
    garbage += _cluster_leftovers(blobs, folders)
    if not dry_run:
        blobs.delete([INDEX, *(key for _, key, _ in garbage)] if outdated else [key for _, key, _ in garbage])
        drop_abandoned_scratch(blobs)
        if isinstance(blobs, FolderBlobs):
            blobs.tidy()
    freed: Counter[str] = Counter()
    for what, _, size in garbage:
        freed[what] += size
    return freed


def _unlisted_records(ledger: Ledger, listed: set[str]) -> Garbage:
    hashes = set(map(cell_hash, listed))
    for name, size in ledger.blobs.keys("records").items():
        if name.partition("-")[0] not in hashes:
            yield "cells that no sweep lists", f"records/{name}", size


def _cell_files(ledger: Ledger, listed: set[str] | None) -> Garbage:
    for name, size in ledger.blobs.keys("cells").items():
        if not (match := _CELL_KEY.fullmatch(name)):
            continue
        cell, generation, attempt, part = match[1], int(match[2]), int(match[3]), match[4]
        results = {number: g.result for number, g in ledger.history(cell).generations.items() if g.result}
        if listed is not None and cell not in listed:
            yield "cells that no sweep lists", f"cells/{name}", size
        elif generation < max(results, default=0) and part != "log.txt":
            yield "results that were replaced by --redo", f"cells/{name}", size
        elif generation in results and part == "checkpoints":
            yield "checkpoints of finished cells", f"cells/{name}", size
        elif generation in results and part == "artifacts" and attempt != results[generation]["attempt"]:
            yield "files of attempts that did not finish", f"cells/{name}", size


def _input_files(blobs: Blobs, everything: bool) -> Garbage:
    sizes = blobs.keys("inputs")
    manifests = {
        key: get_json(blobs, manifest_key(key)) for key in {name.partition("/")[0] for name in sizes}
    }
    for name, size in sorted(sizes.items(), key=lambda item: item[0].count("/")):  # manifests first
        key, manifest = f"inputs/{name}", manifests[name.partition("/")[0]]
        if not manifest or (name.count("/") > 1 and not key.startswith(f"{manifest['folder']}/")):
            yield "inputs that were never finished", key, size
        elif everything and sum(manifest["files"].values()) > SMALL_INPUT_BYTES:
            yield "prepared data and weights", key, size


def _cluster_leftovers(blobs: Blobs, folders: set[str]) -> Garbage:
    listings = filter(None, (get_json(blobs, f"{folder}/{LISTING}") for folder in folders))
    wanted = {checksum for each in listings for part in ("data", "code") for checksum in each[part].values()}
    for name, size in blobs.keys(CONTENTS).items():
        if name not in wanted:
            yield "pushed files that a later push replaced", f"{CONTENTS}/{name}", size
    for name, size in blobs.keys("doctor").items():
        yield "what an interrupted `doctor` left", f"doctor/{name}", size
