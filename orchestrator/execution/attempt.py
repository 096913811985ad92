"""One attempt at a cell, from its seed to its result, in the calling process."""

from __future__ import annotations

import errno
import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from threading import Event

import torch

from orchestrator.contract import (
    BadInput,
    Cell,
    Metrics,
    Run,
    StoreError,
    Unavailable,
    Workload,
    exhausted_memory,
    load_object,
)
from orchestrator.execution.job import IN_CELL, Job
from orchestrator.execution.live_run import LiveRun, Stopped, Tell
from orchestrator.execution.saver import Superseded
from orchestrator.execution.state import seed_generators
from orchestrator.execution.trial_run import TrialRun
from orchestrator.store.blobs import Blobs, encode, patiently
from orchestrator.store.checkpoints import drop_checkpoints
from orchestrator.store.ledger import is_superseded, write_record
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId, Ending
from orchestrator.store.transfer import files_beneath, upload_files

COMMIT_PATIENCE_SECONDS = 600  # a finished cell waits this long for a failing store


def perform(
    job: Job, attempt: AttemptId, device: str, scratch: Path, stop: Event, tell: Tell
) -> tuple[Ending, str]:
    """Run the cell and commit its result. Gives how it ended, and the error in one line."""
    run = None
    try:
        blobs = open_blobs(job.store)
        run = (TrialRun if job.cell.kind == "search" else LiveRun)(
            job, attempt, blobs, device, scratch, stop, tell
        )
        function = prepare_process(job, run)
        seed_generators(job.cell)
        metrics = run.call(function)
        run.saver.wait()
        commit = partial(_commit, blobs, job, attempt, run, metrics)
        patiently(commit, COMMIT_PATIENCE_SECONDS, partial(_still_wanted, run))
    except (Stopped, Superseded):
        return "stopped", ""
    except (Exception, SystemExit) as error:
        with suppress(OSError):  # the log may be on the disk that is full
            traceback.print_exc()
        return _cause(error), f"{type(error).__name__}: {error}".strip().split("\n")[0][:500]
    finally:
        if run:
            with suppress(Superseded):
                run.saver.wait()
            run.report(at_once=True)
    return "done", ""


def prepare_process(job: Job, run: LiveRun) -> Callable[[Cell, Run], Metrics]:
    os.environ[IN_CELL] = "1"
    torch.set_num_threads(job.threads)
    if job.threads > 1:
        from threadpoolctl import threadpool_limits

        threadpool_limits(job.threads)
    if folders := [str(run.inputs["code"])] if "code" in run.inputs else job.code_folders:
        sys.path[:0] = folders
        sys.dont_write_bytecode = True  # a cached file is trusted on size and whole seconds alone
        os.chdir(folders[0])
    target = load_object(job.workload)
    if isinstance(target, type):
        target = target()
    if isinstance(target, Workload):
        target = getattr(target, "train" if job.cell.kind == "search" else job.cell.kind)
    function: Callable[[Cell, Run], Metrics] = target
    return function


def _still_wanted(run: LiveRun) -> bool:
    run.report()
    return not run.stopping


def _commit(blobs: Blobs, job: Job, attempt: AttemptId, run: LiveRun, metrics: Metrics) -> None:
    artifacts = upload_files(blobs, f"{attempt.folder}/artifacts", files_beneath(run.artifacts))
    blobs.put(f"{attempt.folder}/curves.json", encode([asdict(point) for point in run.points]))
    if is_superseded(blobs, attempt):
        raise Superseded
    result = {
        "time": time.time(),
        "attempt": attempt.number,
        "metrics": metrics,
        "notes": run.notes,
        "artifacts": artifacts,
        "upstream": job.upstream.attempt.result if job.upstream else None,
    }
    write_record(blobs, attempt.result, result)  # if another result is there, it stands
    if attempt.number > 1 or run.saver.saved:
        with suppress(StoreError):  # `clean` finds what is left
            drop_checkpoints(blobs, attempt)


def _cause(error: BaseException) -> Ending:
    if memory := exhausted_memory(error):
        return memory
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in str(
        error
    )
    if isinstance(error, StoreError) or full:
        return "store"
    return "bad_input" if isinstance(error, BadInput | Unavailable) else "error"
