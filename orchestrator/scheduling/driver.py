"""The loop that carries out the scheduler's decisions and records them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from orchestrator.contract import BadInput, Cell, StoreError
from orchestrator.execution.job import STOP_SECONDS, Ended, News
from orchestrator.execution.pool import Pool
from orchestrator.planning.measurements import Measurements
from orchestrator.planning.plan import Task
from orchestrator.scheduling.backlog import Verdict
from orchestrator.scheduling.board import Device, Running, Work
from orchestrator.scheduling.closing import logs_command
from orchestrator.scheduling.display import Bar, Display
from orchestrator.scheduling.fleet import Fleet
from orchestrator.scheduling.jobs import NO_GPU_HERE, Jobs, make_work, modules_to_preload
from orchestrator.scheduling.keeper import Keeper
from orchestrator.scheduling.needs import Need
from orchestrator.scheduling.outage import Outage
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.store.records import AttemptId

TICK_SECONDS = 0.25
BRIEF_OUTAGE_SECONDS = 60  # after these, idle devices are given back
LARGER_DEVICE_SECONDS = 600  # how long a cell that fits nowhere waits for the autoscaler to bring more


class Periodic:
    """Runs a chore now and then, and less often if it would take over a twentieth of the time."""

    def __init__(self, seconds: float, chore: Callable[[], None]) -> None:
        self._seconds, self._chore, self._due = seconds, chore, 0.0

    def tick(self) -> None:
        if (began := time.monotonic()) >= self._due:
            with suppress(StoreError):
                self._chore()
            self._due = time.monotonic() + max(self._seconds, 20 * (time.monotonic() - began))


class Driver:
    """`changed` is told of each cell whose record has grown."""

    def __init__(
        self,
        jobs: Jobs,
        tasks: Sequence[Task],
        keeper: Keeper,
        display: Display,
        changed: Callable[[Cell], None],
    ) -> None:
        self._jobs, self._keeper, self._display, self._changed = jobs, keeper, display, changed
        self._view, self._sweep, self._ledger = jobs.view, jobs.plan.sweep, jobs.view.ledger
        pool = Pool(modules_to_preload(tasks), self._ledger.blobs.place, keeper.key)
        self._could_grow = pool.could_add_gpus()
        if not self._could_grow:
            self._wait_for_a_worker(pool)
        # A CPU never stands in for a GPU that the autoscaler has yet to bring.
        gpus = bool(pool.gpus_present or self._could_grow)
        works = [make_work(task, self._view, gpus) for task in tasks]
        if jobs.in_place and not gpus and any(work.on_gpu for work in works):
            raise BadInput(NO_GPU_HERE)
        self._scheduler = Scheduler(works, Measurements.load(self._ledger.blobs), self._sweep.retries)
        self._fleet = Fleet(pool, self._scheduler, display.say)
        self._outage = Outage(self._ledger, keeper, display.say)
        self._oversized_since: dict[Work, float] = {}
        self._seconds_left: float | None = None
        self._states: dict[str, str] = {}
        for cell in self._view.listed():
            if (state := self._view.state(cell)[0]) == "done":
                self._scheduler.alike.note_success(cell)
            if cell.id not in self._scheduler.unfinished:
                self._states[cell.id] = state
        self._total = len({*self._states, *self._scheduler.unfinished})
        self._counts = Counter(self._states.values())

    def _wait_for_a_worker(self, pool: Pool) -> None:
        """With only a bare head up, nothing tells yet whether the cluster is one of GPUs."""
        for waited in count():
            if pool.gpus_present or pool.has_cpus() or self._keeper.stop_reason:
                return
            if waited % 600 == 0:
                self._display.say("Waiting for a worker to join the cluster.")
            time.sleep(1)
            pool.look()

    def run(self, overseers: Sequence[Callable[[Scheduler], None]] = ()) -> None:
        """Each of `overseers` is shown the scheduler at every tick."""
        chores = [
            Periodic(0.25, self._show),
            Periodic(2, self._estimate),
            Periodic(20, self._publish),
            Periodic(2, self._save_measurements),
        ]
        chores += [Periodic(TICK_SECONDS, partial(oversee, self._scheduler)) for oversee in overseers]
        scheduler, stopping_since, counted = self._scheduler, None, time.monotonic()
        try:
            while scheduler.running or (scheduler.unfinished and not self._keeper.stop_reason):
                now = time.monotonic()
                self._count_gpu_time(now - counted)
                counted = now
                if self._keeper.stop_reason and stopping_since is None:
                    stopping_since = now
                    self._begin_to_stop()
                if stopping_since is None:
                    self._start_cells(now)
                elif now - stopping_since > 2 * STOP_SECONDS:
                    break
                for device, news in self._fleet.hear(TICK_SECONDS):
                    self._take(device, news)
                for chore in chores:
                    chore.tick()
        finally:
            self._fleet.close()
            self._display.clear()
            with suppress(StoreError):
                self._outage.flush()
                self._publish()

    def _start_cells(self, now: float) -> None:
        if self._outage.is_on():
            if self._outage.seconds > BRIEF_OUTAGE_SECONDS:
                self._fleet.resize(paused=True)
            return
        self._fleet.resize()
        if self._fleet.is_gathering:
            return
        for running in self._scheduler.place(now):
            need = Need.of(running.work, self._scheduler.measured).on_host(running.device.host)
            job = self._jobs.job(running.work.cell.id, self._keeper.lease.token, need)
            self._fleet.actor(running.device).handle.start.remote(job)
        oversized = [work for on_gpu in (False, True) for work in self._scheduler.oversized(on_gpu)]
        self._oversized_since = {work: self._oversized_since.get(work, now) for work in oversized}
        for work, since in self._oversized_since.items():
            hopeless = self._fleet.is_complete(work.on_gpu) and not (work.on_gpu and self._could_grow)
            if hopeless or now - since > LARGER_DEVICE_SECONDS:
                self._announce(self._scheduler.refuse(work))

    def _begin_to_stop(self) -> None:
        self._display.say(
            f"Stopping, since {self._keeper.stop_reason}. Cells have {STOP_SECONDS} s to checkpoint; "
            "Ctrl-C ends them at once.",
            "yellow",
        )
        self._fleet.stop_all()

    def _count_gpu_time(self, seconds: float) -> None:
        self._keeper.lease.gpu_seconds += seconds * self._fleet.gpus_held
        self._keeper.stop_if_spent(self._sweep.max_gpu_hours)

    def _take(self, device: Device, news: News) -> None:
        now = time.monotonic()
        for recorded in news.recorded:
            self._ledger.add(recorded.name, recorded.record)
        saved = [
            c for c, usage in news.usage.items() if usage.checkpoints != device.running[c].usage.checkpoints
        ]
        self._scheduler.observe(device, news, now)
        for ended in news.ended:
            self._close_attempt(ended)
            if ended.ending == "store":
                self._outage.begin(ended.error)
            self._announce(self._scheduler.settle(ended, now))
        for cell in {*saved, *(recorded.cell for recorded in news.recorded)}:
            self._changed(self._view.cells[cell])

    def _close_attempt(self, ended: Ended) -> None:
        current = self._view.current(self._view.cells[ended.cell])
        last = current.generation.last
        if last and last not in current.generation.ends and not current.generation.result:
            name = AttemptId(ended.cell, current.number, last).record("end")
            self._outage.write(name, ending=ended.ending, error=ended.error, shared=ended.shared, notes={})

    def _announce(self, verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            cell, what = verdict.cell, verdict.what
            if what == "notice":
                self._display.say(verdict.message, "yellow")
                continue
            self._set_state(cell, {"again": None, "held": "blocked"}.get(what, what))
            self._keeper.lease.blocked.pop(cell.id, None)
            if what == "done":
                self._display.say_in_pipe(f"[{self._counts['done']}/{self._total}] {cell.name} done")
            elif what == "again" and verdict.message and not self._keeper.stop_reason:
                self._display.say(f"{cell.name} will be tried again: {verdict.message}", "yellow")
            elif what == "held":
                self._keeper.lease.blocked[cell.id] = verdict.message
            elif what == "failed":
                self._outage.write(self._view.current(cell).attempt.record("verdict"), error=verdict.message)
                log = logs_command(self._sweep, cell)
                self._display.say(f"{cell.name} {verdict.message}\n  Log:  {log}", "red")
                self._changed(cell)

    def _set_state(self, cell: Cell, state: str | None) -> None:
        if before := self._states.pop(cell.id, None):
            self._counts[before] -= 1
        if state:
            self._states[cell.id] = state
            self._counts[state] += 1

    def _show(self) -> None:
        running = self._scheduler.running
        self._keeper.lease.progress = {cell: each.usage.fraction or 0 for cell, each in running.items()}
        pending = len(self._scheduler.unfinished) - len(running)
        counts = {**self._counts, "running": len(running), "pending": pending}
        self._display.update(counts, [_bar(each) for each in running.values()], self._seconds_left)

    def _estimate(self) -> None:
        self._seconds_left = self._scheduler.seconds_to_go()

    def _publish(self) -> None:
        self._save_measurements()
        self._ledger.publish_index()

    def _save_measurements(self) -> None:
        self._scheduler.measured.save(self._ledger.blobs)


def _bar(running: Running) -> Bar:
    cell, step = running.work.cell, running.usage.step
    epochs = cell.params.get("epochs")
    place = running.device.id.partition(" (")[0] if running.device.is_gpu else ""
    reached = f"step {step}" if step else ""
    if epochs and cell.kind in ("train", "search"):
        reached = f"epoch {step or 0}/{epochs}"
    return Bar(cell.name, running.usage.fraction, f"{reached}  {place}".strip())
