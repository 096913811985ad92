"""The few operations that a store needs from a folder or a bucket."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from orchestrator.contract import StoreError

T = TypeVar("T")


class Blobs(Protocol):
    """Bytes under '/'-separated keys. A reader sees a whole write or none of it."""

    place: str
    folder: Path | None  # where the keys are plain files, if they are
    scratch: Path  # a local folder from which `upload` is cheapest

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Write unless the key exists. True if the key now holds `data`."""

    def upload(self, key: str, source: Path) -> None:
        """`put` a file, which the caller must not change afterwards."""

    def download(self, key: str, target: Path) -> bool:
        """Copy a key to a file. False if there is no such key."""

    def keys(self, prefix: str) -> dict[str, int]:
        """The size of every key beneath the folder `prefix`, by its name relative to `prefix`."""

    def delete(self, keys: Iterable[str]) -> None: ...


def patiently(action: Callable[[], T], seconds: float, go_on: Callable[[], bool]) -> T:
    """Try again while the store fails, for as long as `go_on` and `seconds` allow."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except StoreError:
            if time.monotonic() > deadline or not go_on():
                raise
            time.sleep(1)


def encode(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def get_json(blobs: Blobs, key: str) -> Any:
    """The value under `key`, or None if there is none or it is damaged."""
    try:
        return json.loads(blobs.get(key) or b"null")
    except ValueError:
        return None


def delete_beneath(blobs: Blobs, prefix: str) -> int:
    """Delete a folder of keys, and say how many bytes it held."""
    sizes = blobs.keys(prefix)
    blobs.delete(f"{prefix}/{name}" for name in sizes)
    return sum(sizes.values())
