"""One `run` of a sweep: take the lease, prepare, drive what is not done, then report."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from orchestrator.contract import BadInput, Cell, StoreError
from orchestrator.execution.cluster import connected, is_embedded
from orchestrator.execution.job import IN_CELL
from orchestrator.execution.shared_store import refuse_unshared_store
from orchestrator.planning.expand import make_plan
from orchestrator.planning.places import store_place, sweep_folder
from orchestrator.planning.plan import Plan, Task
from orchestrator.planning.published import publish_plan
from orchestrator.planning.selection import select
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.changes import Answer, settle_changes
from orchestrator.scheduling.closing import say_how_it_ended
from orchestrator.scheduling.display import Display
from orchestrator.scheduling.following import follow
from orchestrator.scheduling.jobs import Jobs
from orchestrator.scheduling.keeper import Keeper
from orchestrator.scheduling.reporting import SweepReport, loading_report_libraries
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.store.blobs import patiently
from orchestrator.store.lease import Leases
from orchestrator.store.ledger import Ledger, open_store
from orchestrator.store.view import SweepView
from orchestrator.tracking.feed import Feed
from orchestrator.tracking.target import Target

REPORT_PATIENCE_SECONDS = 120  # for a failing store, since a cloud head stops itself afterwards


@dataclass(frozen=True)
class Options:
    only: str = ""
    answer: Answer | None = None
    address: str | None = None
    debug: bool = False


@dataclass
class Session:
    """A sweep whose lease is held."""

    plan: Plan
    view: SweepView
    keeper: Keeper
    feed: Feed
    display: Display
    address: str | None

    def with_needs(self, cells: Sequence[Cell]) -> list[Task]:
        """The cells, what they wait for, and their extra metrics, in the plan's order."""
        wanted = {cell.id for cell in cells}
        wanted |= {cell.upstream for cell in cells if cell.upstream}
        wanted |= {
            other.id for cell in cells for other in self.view.dependants[cell.id] if other.kind == "score"
        }
        return [task for key, task in self.plan.tasks.items() if key in wanted]

    def prepare(self, tasks: Sequence[Task]) -> tuple[Jobs, list[Task]]:
        """Build the inputs of the tasks that are not done, and give those that can then run."""
        lease = self.keeper.lease
        undone = [task for task in tasks if not self.view.current(task.cell).generation.result]
        chosen = {task.cell.id for task in tasks}
        lease.blocked = {
            key: why for key, why in lease.blocked.items() if key in self.plan.tasks and key not in chosen
        }
        jobs = Jobs(self.plan, self.view, in_place=is_embedded(self.address))
        lease.blocked |= jobs.prepare(undone, self.display)
        stuck = {*self.plan.blocked, *lease.blocked} & {task.cell.id for task in undone}
        for task in undone:
            if task.cell.upstream in stuck:
                stuck.add(task.cell.id)
        return jobs, [task for task in undone if task.cell.id not in stuck]

    def drive(self, jobs: Jobs, tasks: Sequence[Task], *overseers: Callable[[Scheduler], None]) -> None:
        self.feed.start()
        with connected(self.address), self.keeper.catching_signals():
            from orchestrator.scheduling.driver import Driver  # Ray reads its settings on import

            with loading_report_libraries():
                Driver(jobs, tasks, self.keeper, self.display, self.feed.changed).run(overseers)
        with suppress(StoreError):
            self.view.ledger.refresh()  # for whatever a lost actor wrote but never told
            self.view.ledger.publish_index()


@contextmanager
def open_session(plan: Plan, address: str | None) -> Iterator[Session]:
    """If another run holds the lease, this shows its progress until it ends."""
    if os.environ.get(IN_CELL):
        raise BadInput("a cell tried to start a sweep. Put `run(sweep)` under `if __name__ == '__main__':`.")
    sweep, display = plan.sweep, Display()
    refuse_unshared_store(store_place(sweep), address)
    blobs = open_store(store_place(sweep), create=True)
    leases = Leases(blobs, sweep_folder(sweep))
    stopped = False
    while (lease := leases.take()) is None:
        stopped = follow(plan, blobs, leases, display)
    with closing(Keeper(leases, lease)) as keeper:
        if stopped:
            keeper.ask_to_stop("the run that this one followed was stopped")
        view = SweepView(plan.cells, plan.blocked, Ledger(blobs), lease)
        with closing(Feed(Target(sweep.name, blobs.place, sweep.tracking), view)) as feed:
            yield Session(plan, view, keeper, feed, display, address)


def run_sweep(sweep: Sweep, options: Options) -> bool:
    """True if all the chosen cells are done."""
    began = time.monotonic()
    plan = make_plan(sweep)
    chosen = select([cell for cell in plan.cells if cell.kind != "score"], options.only)
    if options.debug and len(chosen) > 1 and options.answer == "redo":
        raise BadInput("--debug runs one cell, so with --redo name it with --only")
    with open_session(plan, options.address) as session:
        view, keeper = session.view, session.keeper
        tasks = session.with_needs(chosen)
        if options.answer == "redo":
            settle_changes([plan.tasks[cell.id] for cell in chosen], view, "redo")
            tasks = session.with_needs(
                [*chosen, *(other for cell in chosen for other in view.dependants[cell.id])]
            )
        settle_changes(tasks, view, "keep" if options.answer == "keep" else None)
        jobs, runnable = session.prepare(tasks)
        publish_plan(view.ledger.blobs, plan)
        may_run = runnable and not keeper.stop_if_spent(sweep.max_gpu_hours)
        if may_run and options.debug:
            from orchestrator.scheduling.foreground import run_in_foreground

            tasks = runnable = runnable[:1]
            job = jobs.job(tasks[0].cell.id, keeper.lease.token)
            run_in_foreground(job, tasks[0].source.resources.device != "cpu", view, session.display)
        elif may_run and not keeper.stop_reason:
            session.display.say(f"{sweep.name}: {len(runnable)} of {len(tasks)} cells to run")
            session.drive(jobs, runnable)
        view.driver = None  # nothing is running any more
        report = None
        if not keeper.stop_reason:
            report = patiently(
                lambda: SweepReport(sweep, view).refresh(), REPORT_PATIENCE_SECONDS, lambda: True
            )
        session.feed.catch_up(report.folder if report else None, hurry=bool(keeper.stop_reason))
        seconds = time.monotonic() - began if runnable else None
        say_how_it_ended(session.display, sweep, view, tasks, report, keeper.stop_reason, seconds)
        return all(view.current(task.cell).generation.result for task in tasks)
