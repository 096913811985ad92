"""Runs attempts side by side on one device, each in its own process. Needs no Ray."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from threading import Condition, Thread

import psutil

from orchestrator.contract import StoreError
from orchestrator.execution.child import LOG, start_child, warm_up
from orchestrator.execution.claims import claim_attempt
from orchestrator.execution.devices import Hardware
from orchestrator.execution.job import STOP_SECONDS, Ended, Job, News, Recorded
from orchestrator.execution.log_upload import LogUpload
from orchestrator.execution.mps import Mps
from orchestrator.execution.watch import Watch
from orchestrator.store.blobs import Blobs
from orchestrator.store.ledger import read_record, write_record
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId, Ending, Record
from orchestrator.store.scratch import drop_abandoned_scratch, scratch_folder


class DeviceRunner:
    """`gpu` is an index or a UUID; None means the CPU. `memory_share` says how full the host is."""

    def __init__(
        self,
        gpu: str | None,
        preload: Sequence[str] = (),
        memory_share: Callable[[], float] = lambda: psutil.virtual_memory().percent / 100,
    ) -> None:
        warm_up(preload)
        self._hardware = Hardware(gpu)
        self.info = self._hardware.info
        self._mps = Mps(self._hardware.environment) if self.info.torch_device == "cuda" else None
        self._environment = self._hardware.environment | (self._mps.environment if self._mps else {})
        self._memory_share = memory_share
        self._changed = Condition()
        self._watches: dict[str, Watch] = {}
        self._recorded: list[Recorded] = []
        self._ended: list[Ended] = []
        self._draining = False

    def start(self, job: Job) -> None:
        with self._changed:
            if self._draining:
                self._ended.append(Ended(job.cell.id, "stopped"))
                self._changed.notify_all()
                return
            self._watches[job.cell.id] = watch = Watch(job, self._memory_share)
            if len(self._watches) > 1:
                for neighbour in self._watches.values():
                    neighbour.shared = True
        Thread(target=self._supervise, args=(watch,), daemon=True).start()

    def stop(self, cell: str, seconds: float = STOP_SECONDS) -> None:
        """Let a cell checkpoint for at most `seconds`, then end it."""
        with self._changed:
            if watch := self._watches.get(cell):
                watch.ask_to_stop(seconds)

    def drain(self, seconds: float = STOP_SECONDS) -> None:
        """Stop every cell, and start no more."""
        with self._changed:
            self._draining = True
            for watch in self._watches.values():
                watch.ask_to_stop(seconds)

    def poll(self, seconds: float) -> News:
        """Wait until an attempt ends, or for `seconds`."""
        with self._changed:
            self._changed.wait_for(lambda: self._ended, seconds)
            usage = {cell: watch.usage for cell, watch in self._watches.items()}
            recorded, ended, self._recorded, self._ended = self._recorded, self._ended, [], []
        foreign = self._hardware.used_memory() - sum(each.gpu_memory for each in usage.values())
        return News(recorded, ended, usage, max(foreign, 0), self._draining)

    def close(self) -> None:
        self.drain(0)
        with self._changed:
            self._changed.wait_for(lambda: not self._watches, 10)
        if self._mps:
            self._mps.close()

    def _supervise(self, watch: Watch) -> None:
        started = time.monotonic()
        try:
            ending, error = self._attempt(watch)
        except StoreError as problem:
            ending, error = "store", str(problem)
        except Exception as problem:  # the fork server died, say; the driver must still hear
            traceback.print_exc()
            ending, error = "lost", f"its runner failed: {problem!r}"
        cell = watch.job.cell.id
        with self._changed:
            del self._watches[cell]
            self._ended.append(
                Ended(cell, ending, error, time.monotonic() - started, watch.shared, watch.usage)
            )
            self._changed.notify_all()

    def _attempt(self, watch: Watch) -> tuple[Ending, str]:
        job, blobs = watch.job, _store(watch.job.store)
        first = AttemptId(job.cell.id, job.generation, job.first_number)
        if self._announce_result(blobs, first):  # an attempt that was thought lost got there
            return "done", ""
        attempt, claim = claim_attempt(blobs, job, self.info)
        self._announce(attempt, attempt.record("claim"), claim)
        with scratch_folder(blobs) as scratch:
            log = LogUpload(blobs, f"{attempt.folder}/{LOG}", scratch / LOG)
            process, pipe = start_child(job, attempt, self.info.torch_device, scratch, self._environment)
            ending, error = watch.follow(process, pipe, log.send_when_due)
            log.send(f"foldsweep: attempt {attempt.number} ended ({ending}): {error}\n" if error else "")
        if self._announce_result(blobs, attempt):
            ending, error = "done", ""
        end = {
            "time": time.time(),
            "ending": ending,
            "error": error,
            "shared": watch.shared,
            "notes": watch.notes,
        }
        with suppress(StoreError):  # the driver writes an end that is missing
            if write_record(blobs, attempt.record("end"), end):
                self._announce(attempt, attempt.record("end"), end)
        return ending, error

    def _announce_result(self, blobs: Blobs, attempt: AttemptId) -> bool:
        if result := read_record(blobs, attempt.result):
            self._announce(attempt, attempt.result, result)
        return result is not None

    def _announce(self, attempt: AttemptId, name: str, record: Record) -> None:
        with self._changed:
            self._recorded.append(Recorded(attempt.cell, name, record))


@cache
def _store(place: str) -> Blobs:
    blobs = open_blobs(place)
    drop_abandoned_scratch(blobs)
    return blobs
