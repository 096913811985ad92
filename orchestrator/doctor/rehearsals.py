"""Runs a few steps of some cells, one at a time, so that a cluster starts a single worker for it."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.doctor.findings import Findings
from orchestrator.execution.child import LOG
from orchestrator.execution.job import Ended, Job, News
from orchestrator.execution.pool import Lost, Member, Pool
from orchestrator.planning.plan import Task
from orchestrator.scheduling.jobs import NO_GPU_HERE, Jobs, make_work, modules_to_preload
from orchestrator.store.blobs import Blobs
from orchestrator.store.records import AttemptId

WORKER_SECONDS = 1200  # a cloud machine must boot and pull the image
SAY_WAITING_SECONDS = 15
REHEARSAL_SECONDS = 120
LOG_LINES = 12
_OUR_FRAMES = re.compile(r'  File ".*/orchestrator/execution/.*\n(    .*\n)*')  # in a traceback


class _NoWorker(Exception):
    pass


class Rehearsals:
    """`proof` is a key of `throwaway`, which the worker must be able to read."""

    def __init__(
        self, jobs: Jobs, tasks: Sequence[Task], throwaway: Blobs, proof: str, findings: Findings
    ) -> None:
        self._jobs, self._tasks, self._throwaway, self._findings = jobs, tasks, throwaway, findings
        self._pool = Pool(modules_to_preload(tasks), throwaway.place, proof)
        self._could_grow = self._pool.could_add_gpus()

    def run(self) -> None:
        try:
            for task in self._tasks:
                self._try(task, self._worker(task))
        except _NoWorker as reason:
            self._findings.problem("worker", str(reason))
        finally:
            for member in self._pool.members:
                self._pool.dismiss(member)

    def _worker(self, task: Task) -> Member:
        pool, began, said = self._pool, time.monotonic(), False
        while (waited := time.monotonic() - began) < WORKER_SECONDS:
            kind_is_known = pool.has_a_worker() or self._could_grow
            on_gpu = make_work(task, self._jobs.view, bool(pool.gpus_present or self._could_grow)).on_gpu
            if ready := [member for member in pool.members if member.greeting and member.on_gpu == on_gpu]:
                return ready[0]
            if on_gpu and self._jobs.in_place and not pool.gpus_present:
                raise _NoWorker(NO_GPU_HERE)
            if waited > SAY_WAITING_SECONDS and not said:
                said = True
                self._findings.display.say("Waiting for a worker. A cloud takes some minutes to start one.")
            if kind_is_known:
                pool.want_gpus(int(on_gpu))
                pool.want_cpus(not on_gpu)
            for _, heard in pool.hear(0.25):
                if isinstance(heard, Lost):
                    raise _NoWorker(
                        f"it did not start. Is the same foldsweep installed there?\n{heard.reason}"
                    )
                if not isinstance(heard, News):
                    if heard.store_problem:
                        raise _NoWorker(f"{heard.device.host} cannot use the store: {heard.store_problem}")
                    self._findings.ok("worker", f"{heard.device.host}, {heard.device.name}")
        raise _NoWorker(f"none came in {WORKER_SECONDS // 60} minutes. `ray status` says why.")

    def _try(self, task: Task, member: Member) -> None:
        cell, findings = task.cell, self._findings
        tried = self._jobs.job(cell.id, "")
        job = Job(
            replace(cell, params={"job": tried}),
            self._throwaway.place,
            "orchestrator.execution.rehearsal:rehearse",
        )
        ended = self._await(job, member)
        subject = f"{cell.workload}/{cell.model}"
        if ended.ending == "done":
            findings.ok(subject, f"it trains on {cell.dataset} ({ended.seconds:.0f} s)")
        elif ended.ending == "stopped":
            findings.unsure(subject, f"no error in {ended.seconds:.0f} s, but too few steps to tell")
        else:
            log = self._throwaway.get(f"{AttemptId(cell.id, 0, 1).folder}/{LOG}") or b""
            lines = _OUR_FRAMES.sub("", log.decode(errors="replace")).splitlines()
            details = [line for line in lines if ended.error not in line][-LOG_LINES:]
            findings.problem(subject, "\n".join([ended.error, *details]))

    def _await(self, job: Job, member: Member) -> Ended:
        member.handle.start.remote(job)
        deadline = time.monotonic() + REHEARSAL_SECONDS
        while True:
            if time.monotonic() > deadline:
                member.handle.stop.remote(job.cell.id, 0)
            for sender, heard in self._pool.hear(0.25):
                if sender is member and isinstance(heard, Lost):
                    return Ended(job.cell.id, "lost", f"its worker was lost: {heard.reason}")
                if sender is member and isinstance(heard, News) and heard.ended:
                    return heard.ended[0]
