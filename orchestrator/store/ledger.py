"""Reads and writes a store's records.

Records never change, so the index, which is only a copy of them in one object, can be old or
missing but never wrong: a listing shows which records it lacks.
"""

from __future__ import annotations

import gzip
import json
import time
import zlib
from collections import defaultdict
from contextlib import suppress

from orchestrator.contract import BadInput, StoreError
from orchestrator.store.blobs import Blobs, encode, get_json
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId, History, Record, cell_hash
from orchestrator.store.transfer import concurrently

FORMAT = 1
INDEX = "index.json.gz"


def open_store(place: str, *, create: bool = False) -> Blobs:
    blobs = open_blobs(place)
    found = get_json(blobs, "format.json")
    if found is None and create:
        blobs.create("format.json", encode({"format": FORMAT}))
    elif found and found["format"] > FORMAT:
        raise BadInput(
            f"the store {place} has format {found['format']}, and this foldsweep reads formats up to "
            f"{FORMAT}. Upgrade foldsweep; nothing was changed."
        )
    return blobs


def write_record(blobs: Blobs, name: str, record: Record) -> bool:
    """False if somebody else wrote a record of that name first."""
    return blobs.create(f"records/{name}", encode(record))


def read_record(blobs: Blobs, name: str) -> Record | None:
    record: Record | None = get_json(blobs, f"records/{name}")
    return record


def is_superseded(blobs: Blobs, attempt: AttemptId) -> bool:
    successor = AttemptId(attempt.cell, attempt.generation, attempt.number + 1)
    return blobs.get(f"records/{successor.record('claim')}") is not None


class Ledger:
    """All the records of a store, as of the last `refresh`, and those added since."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self.records: dict[str, Record] = {}
        self.histories: defaultdict[str, History] = defaultdict(History)
        indexed: dict[str, Record] = {}
        with suppress(ValueError, EOFError, OSError, zlib.error):
            indexed = json.loads(gzip.decompress(blobs.get(INDEX) or b""))
        self.refresh(indexed)
        self._indexed = len(indexed) if indexed.keys() == self.records.keys() else -1

    def refresh(self, indexed: dict[str, Record] | None = None) -> None:
        known = indexed or {}
        names = [n for n in self.blobs.keys("records") if n not in self.records and _is_record(n)]
        unread = [name for name in names if name not in known]
        read = map if self.blobs.folder else concurrently
        fetched = dict(zip(unread, read(lambda name: read_record(self.blobs, name), unread), strict=True))
        for name in names:
            if (record := known.get(name) or fetched[name]) is None:
                raise StoreError(f"{self.blobs.place}/records/{name} is damaged. Restore it or delete it.")
            self.add(name, record)

    def history(self, cell: str) -> History:
        return self.histories[cell_hash(cell)]

    def add(self, name: str, record: Record) -> None:
        """Take in a record that is already in the store."""
        self.records[name] = record
        self.histories[name.partition("-")[0]].add(name, record)

    def write(self, name: str, **fields: object) -> None:
        record: Record = {"time": time.time(), **fields}
        if not write_record(self.blobs, name, record):
            record = read_record(self.blobs, name) or record
        self.add(name, record)

    def publish_index(self) -> None:
        if self._indexed != len(self.records):
            self.blobs.put(INDEX, gzip.compress(encode(self.records), compresslevel=1))
            self._indexed = len(self.records)


def _is_record(name: str) -> bool:
    return name.endswith(".json") and not name.startswith(".")
