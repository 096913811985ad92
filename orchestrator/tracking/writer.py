"""The one process that writes a sweep's mirror. It reads JSON lines, and ends if they end unannounced."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from threading import Condition, Thread
from typing import Any

from orchestrator.store.machine import machine_lock
from orchestrator.tracking.entries import FINISH, Entry
from orchestrator.tracking.target import Target, without_credentials

LONGEST_PAUSE_SECONDS = 30


class Inbox:
    """Keeps only the latest news of each cell, so that a slow or dead server costs no memory."""

    def __init__(self) -> None:
        self.finishing = False
        self._messages: dict[str, dict[str, Any]] = {}
        self._changed = Condition()
        Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in sys.stdin:
            message = json.loads(line) if line.endswith("\n") else None
            with self._changed:
                if message == FINISH:
                    self.finishing = True
                elif message:
                    self._messages[message["cell"]["id"] if "cell" in message else "report"] = message
                self._changed.notify()
        os._exit(1)  # the driver is gone, and the next one may already be starting

    def next(self) -> tuple[str, dict[str, Any]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._messages or self.finishing)
            name = next(iter(self._messages), None)
            return None if name is None else (name, self._messages.pop(name))

    def put_back(self, name: str, message: dict[str, Any]) -> None:
        with self._changed:
            self._messages.setdefault(name, message)

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.finishing, seconds)


def main() -> int:
    target = Target(**json.loads(sys.stdin.readline()))
    inbox = Inbox()
    from orchestrator.tracking.mirror import Mirror

    mirror, failures, last_chances = None, 0, 2
    with machine_lock(target.uri, target.experiment):
        while True:
            item = None
            try:
                mirror = mirror or Mirror(target)
                if (item := inbox.next()) is None:
                    return 0
                if "cell" in item[1]:
                    mirror.sync(Entry.from_json(item[1]))
                else:
                    mirror.sync_report(Path(item[1]["folder"]), item[1]["stamp"])
                failures = 0
            except Exception as error:  # whatever it is, the store still has everything
                if item:
                    inbox.put_back(*item)
                mirror, failures = None, failures + 1  # what was written is now uncertain, so look again
                last_chances -= inbox.finishing
                if failures == 1 or not last_chances:
                    problem = without_credentials(f"{type(error).__name__}: {error}").split("\n")[0][:300]
                    print(
                        f"MLflow is behind, and the next `run` or `ui` catches it up. {problem}",
                        file=sys.stderr,
                    )
                if not last_chances:
                    return 1
                inbox.pause(min(2**failures, LONGEST_PAUSE_SECONDS))
                time.sleep(0.2)


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # the inbox's thread still holds standard input
