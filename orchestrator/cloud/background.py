"""A process that outlives the terminal that started it, and that any terminal can watch."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from orchestrator.store.machine import is_running, machine_id

LOOK_SECONDS = 0.2
RECALLED_LINES = 20
IN_RAY_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"


@dataclass(frozen=True)
class Background:
    log: str
    machine: str
    pid: int
    born: float
    purpose: dict[str, str]

    @staticmethod
    def latest(folder: Path) -> Background | None:
        with suppress(FileNotFoundError, ValueError):
            return Background(**json.loads((folder / "latest.json").read_text()))
        return None

    @staticmethod
    def start(folder: Path, purpose: dict[str, str], work: Callable[[Path], int]) -> Background:
        """`work` is given the file that its output goes to, and gives an exit status."""
        folder.mkdir(parents=True, exist_ok=True)
        log = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}.txt"
        log.touch()
        sys.stdout.flush()
        if not (pid := os.fork()):
            _carry_out(work, log)
        started = Background(str(log), machine_id(), pid, psutil.Process(pid).create_time(), purpose)
        (folder / "latest.json").write_text(json.dumps(asdict(started)))
        return started

    @property
    def is_live(self) -> bool:
        return self.machine == machine_id() and is_running(self.pid, self.born)

    def stop(self) -> None:
        """Return when it has ended."""
        if self.is_live:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)
        while self.is_live:
            time.sleep(LOOK_SECONDS)

    def watch(self, *, from_start: bool) -> int | None:
        """Show its output until it ends. Gives its exit status, or None if it was killed."""
        with Path(self.log).open(errors="replace") as log:
            if not from_start:
                print("".join(log.readlines()[-RECALLED_LINES:]), end="")
            while self.is_live:
                print(log.read(), end="", flush=True)
                time.sleep(LOOK_SECONDS)
            print(log.read(), end="", flush=True)
        with suppress(FileNotFoundError, ValueError):
            return int(Path(self.log).with_suffix(".status").read_text())
        return None


def _carry_out(work: Callable[[Path], int], log: Path) -> NoReturn:
    status = 1
    try:
        if IN_RAY_JOB not in os.environ:  # a job has no terminal to lose, and `ray job stop` must reach it
            os.setsid()
        with Path(os.devnull).open() as nothing, log.open("a") as output:
            for source, target in ((nothing, 0), (output, 1), (output, 2)):
                os.dup2(source.fileno(), target)
        sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, errors="backslashreplace", closefd=False)
        status = work(log)
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            log.with_suffix(".status").write_text(str(status))
        os._exit(status)  # the rest of the script belongs to the process that was forked
