"""Keeps the store's copy of an attempt's log up to date."""

import os
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

from orchestrator.contract import StoreError
from orchestrator.store.blobs import Blobs

LOG_SECONDS = 5
LOG_BYTES = 2**20  # of a longer log, the end is kept


class LogUpload:
    def __init__(self, blobs: Blobs, key: str, path: Path) -> None:
        self._blobs, self._key, self._path = blobs, key, path
        self._sent_bytes, self._sent_time = 0, time.monotonic()
        self._sending: Thread | None = None

    def send_when_due(self) -> None:
        # In a thread, since a slow store must not blind the watch.
        if time.monotonic() - self._sent_time > LOG_SECONDS and not (
            self._sending and self._sending.is_alive()
        ):
            self._sent_time = time.monotonic()
            self._sending = Thread(target=self._send, args=("",), daemon=True)
            self._sending.start()

    def send(self, last_line: str) -> None:
        if self._sending:
            self._sending.join()
        self._send(last_line)

    def _send(self, last_line: str) -> None:
        with suppress(StoreError, OSError), self._path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            if size != self._sent_bytes or last_line:
                file.seek(max(size - LOG_BYTES, 0))
                self._blobs.put(self._key, file.read() + last_line.encode(errors="replace"))
                self._sent_bytes = size
