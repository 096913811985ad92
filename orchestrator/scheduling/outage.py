"""Pauses the queue while the store fails or its disk is full, and keeps the driver's writes until it is back."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

from orchestrator.contract import StoreError
from orchestrator.scheduling.keeper import Keeper
from orchestrator.store.ledger import Ledger

PROBE_BYTES = 2**20
LONGEST_PAUSE_SECONDS = 60
PATIENCE_SECONDS = 3600


class Outage:
    def __init__(self, ledger: Ledger, keeper: Keeper, say: Callable[[str], None]) -> None:
        self._ledger, self._keeper, self._say = ledger, keeper, say
        self._unwritten: dict[str, dict[str, object]] = {}
        self._since: float | None = None
        self._ended = float("-inf")
        self._pause = self._probe_at = 0.0

    @property
    def seconds(self) -> float:
        """For which it has been on."""
        return 0 if self._since is None else time.monotonic() - self._since

    def begin(self, problem: str) -> None:
        if self._since is None:
            self._since = now = time.monotonic()
            # A probe can pass while cells still fail, as when only a worker's disk is full.
            again = now - self._ended < LONGEST_PAUSE_SECONDS
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS) if again else 1
            self._probe_at = now + self._pause
            self._say(f"No more cells start until this is mended: {problem}")

    def write(self, name: str, **fields: object) -> None:
        self._unwritten[name] = fields
        if self._since is None:
            try:
                self.flush()
            except StoreError as error:
                self.begin(str(error))

    def flush(self) -> None:
        for name in list(self._unwritten):
            self._ledger.write(name, **self._unwritten[name])
            del self._unwritten[name]

    def is_on(self) -> bool:
        if self._keeper.store_problem:
            self.begin(self._keeper.store_problem)
        if self._since is not None and time.monotonic() >= self._probe_at:
            if self.seconds > PATIENCE_SECONDS:
                self._keeper.ask_to_stop("the store has been failing for an hour")
            with suppress(StoreError):
                self._probe()
            self._probe_at = time.monotonic() + self._pause
        return self._since is not None

    def _probe(self) -> None:
        key = f"{self._keeper.key}.probe"
        self._ledger.blobs.put(key, os.urandom(PROBE_BYTES))
        self._ledger.blobs.delete([key])
        self.flush()
        self._since, self._ended, self._keeper.store_problem = None, time.monotonic(), None
        self._say("The store works again.")
