"""Watches one attempt's process: its reports, its memory, and whether it is still alive in spirit."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from orchestrator.execution.job import STOP_SECONDS, Job, Usage
from orchestrator.store.records import Ending

TICK_SECONDS = 0.1
MEMORY_LIMIT = 0.92  # of the host's; Ray kills a whole actor at 0.95
STALL_SECONDS = 1800
STALL_GAPS = 20


class Watch:
    def __init__(self, job: Job, memory_share: Callable[[], float]) -> None:
        self.job = job
        self.usage = Usage()
        self.notes: dict[str, Any] = {}
        self.shared = False
        self.stop_deadline: float | None = None
        self._memory_share = memory_share
        self._sign_of_life = time.monotonic()
        self._longest_gap = 0.0
        self._stepwise = False
        self._cpu_seconds = 0.0
        self._family: list[psutil.Process] = []
        self._family_time = 0.0

    def ask_to_stop(self, seconds: float = STOP_SECONDS) -> None:
        self.stop_deadline = min(self.stop_deadline or float("inf"), time.monotonic() + seconds)

    def follow(
        self, process: BaseProcess, pipe: Connection, each_tick: Callable[[], None]
    ) -> tuple[Ending, str]:
        """Return when the process and everything it started have ended."""
        assert process.pid
        self._sign_of_life = self._family_time = time.monotonic()
        try:
            ending = self._follow(process, pipe, each_tick)
            if ending is None or ending[0] == "done":
                process.join(1)
        finally:
            pipe.close()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            for member in self._family:
                with suppress(psutil.Error):
                    member.kill()
            process.kill()
            process.join()
        return ending or _explain_exit(process.exitcode or 0)

    def _follow(
        self, process: BaseProcess, pipe: Connection, each_tick: Callable[[], None]
    ) -> tuple[Ending, str] | None:
        asked = False
        while True:
            alive = process.is_alive()
            try:
                if self.stop_deadline and not asked:
                    asked = True
                    with suppress(OSError):  # its last words may still be in the pipe
                        pipe.send("stop")
                if pipe.poll(TICK_SECONDS):
                    message = pipe.recv()
                    if "ending" in message:
                        return message["ending"], message["error"]
                    self._take(message)
                elif not alive:
                    return None
            except (EOFError, OSError):
                return None
            if ending := self._check(process):
                return ending
            each_tick()

    def _take(self, message: dict[str, Any]) -> None:
        now = time.monotonic()
        self._longest_gap = max(self._longest_gap, now - self._sign_of_life)
        self._sign_of_life = now
        self._stepwise = message.get("stepwise", self._stepwise)
        self.notes = message.get("notes", self.notes)
        self.usage = replace(self.usage, **message.get("usage", {}))

    def _check(self, process: BaseProcess) -> tuple[Ending, str] | None:
        now = time.monotonic()
        if self.stop_deadline and now > self.stop_deadline:
            return "stopped", ""
        memory, cpu_seconds = self._measure(process, now)
        if memory > self.usage.host_memory:
            self.usage = replace(self.usage, host_memory=memory)
        if memory > self.job.host_memory and self._memory_share() > MEMORY_LIMIT:
            return "host_memory", f"it held {memory / 2**30:.1f} GB when the machine ran out of memory"
        # A cell that never promised reports may be silent for as long as it computes.
        if self.job.stall_after is None and not self._stepwise and abs(cpu_seconds - self._cpu_seconds) > 10:
            self._cpu_seconds, self._sign_of_life = cpu_seconds, now
        limit = self.job.stall_after or max(STALL_SECONDS, STALL_GAPS * self._longest_gap)
        if now - self._sign_of_life > limit:
            with suppress(psutil.Error):
                psutil.Process(process.pid).send_signal(signal.SIGUSR1)  # writes its stack to its log
            time.sleep(0.5)
            return "error", f"no progress for {limit:.0f} s (`stall_after` sets this limit)"
        return None

    def _measure(self, process: BaseProcess, now: float) -> tuple[int, float]:
        memory, cpu_seconds = 0, 0.0
        with suppress(psutil.Error):
            if not self._family:
                self._family = [psutil.Process(process.pid)]
            if now - self._family_time > 2:  # finding children reads every process on the machine
                self._family_time = now
                self._family[1:] = self._family[0].children(recursive=True)
        for member in self._family:
            with suppress(psutil.Error):
                info = member.memory_info()
                memory += info.rss - getattr(info, "shared", 0)  # mapped files can be dropped
                cpu_seconds += sum(member.cpu_times()[:4])
        return memory, cpu_seconds


def _explain_exit(code: int) -> tuple[Ending, str]:
    if code == -signal.SIGKILL:
        return (
            "lost",
            "its process was killed from outside (SIGKILL), as the system does when memory runs out",
        )
    if code < 0:
        return "error", f"its process died of {signal.Signals(-code).name} ({signal.strsignal(-code)})"
    return "error", f"its process exited with status {code} before the cell returned"
