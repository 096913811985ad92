"""The process of one attempt, forked from a warm server that has not touched CUDA."""

from __future__ import annotations

import faulthandler
import multiprocessing
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Event, Lock, Thread
from types import ModuleType
from typing import Any

from orchestrator.execution.job import Job
from orchestrator.store.records import AttemptId

LOG = "log.txt"
_context = multiprocessing.get_context("forkserver")
_starting = Lock()


def warm_up(preload: Sequence[str]) -> None:
    """Start this process's fork server. It imports torch and `preload` in the background."""
    # A pool of threads does not survive a fork, and neither does a CUDA context.
    os.environ.update(OMP_NUM_THREADS="1", PYTORCH_NVML_BASED_CUDA_CHECK="1")
    _context.set_forkserver_preload(
        ["orchestrator.execution.attempt", *preload, "orchestrator.execution.warm"]
    )
    forkserver.ensure_running()


def start_child(
    job: Job, attempt: AttemptId, device: str, scratch: Path, environment: Mapping[str, str]
) -> tuple[BaseProcess, Connection]:
    """The child sends dicts. Anything sent to it asks it to stop, and closing the pipe kills it."""
    ours, theirs = _context.Pipe()
    process = _context.Process(target=_main, args=(job, attempt, device, scratch, dict(environment), theirs))
    with _starting, theirs:
        # multiprocessing would have the child import our main script again, and all that it imports.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            process.start()
        finally:
            sys.modules["__main__"] = main
    return process, ours


def _main(
    job: Job, attempt: AttemptId, device: str, scratch: Path, environment: dict[str, str], pipe: Connection
) -> None:
    from orchestrator.execution.attempt import perform

    os.setsid()  # so that whatever the cell starts can be ended with it
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)  # the cell's own DataLoaders start as usual
    with (scratch / LOG).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)

    stop, sending = Event(), Lock()
    signal.signal(signal.SIGTERM, lambda *_: stop.set() if os.getpid() == os.getsid(0) else os._exit(1))
    Thread(target=_listen, args=(pipe, stop), daemon=True).start()

    def tell(**message: Any) -> None:
        with sending, suppress(OSError):
            pipe.send(message)

    ending, error = perform(job, attempt, device, scratch, stop, tell)
    with suppress(OSError):
        sys.stdout.flush()
    tell(ending=ending, error=error)
    os._exit(0)  # a thread that the cell left running must not hold the device


def _listen(pipe: Connection, stop: Event) -> None:
    with suppress(EOFError, OSError):
        while True:
            pipe.recv()
            stop.set()
    os.killpg(0, signal.SIGKILL)  # the runner is gone
