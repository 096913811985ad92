"""Whether a head that stops itself is in use: one file, locked meanwhile and dated by the last use."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.contract import BadInput
from orchestrator.store.machine import cache_folder

IDLE_MINUTES = "FOLDSWEEP_IDLE_MINUTES"  # set only by the AWS cluster file, on the head
FINISHED = "finished"  # in the file: there is no reason to wait those minutes out


def idle_minutes() -> float | None:
    """None on a machine that must never stop itself."""
    if not (text := os.environ.get(IDLE_MINUTES)):
        return None
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise BadInput(f"{IDLE_MINUTES} must be a number above 0, not '{text}'")
    return float(text)


def use_file() -> Path:
    return cache_folder() / "head-in-use"


@contextmanager
def head_in_use() -> Iterator[None]:
    """The lock ends with this process, however it ends."""
    if idle_minutes() is None:
        yield
        return
    import fcntl

    with use_file().open("w") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def let_head_stop() -> None:
    use_file().write_text(FINISHED)


def start_warden() -> None:
    """Start the idle time afresh, and the process that watches it, unless there is one."""
    use_file().write_text("")
    with (cache_folder() / "warden.log").open("a") as log:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.cloud.warden"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


if __name__ == "__main__":
    if idle_minutes():
        start_warden()
