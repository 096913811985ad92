"""What a run says last."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence

from orchestrator.contract import Cell, State
from orchestrator.planning.plan import Task
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.display import COLOURS, Display, duration, tally
from orchestrator.scheduling.reporting import Report
from orchestrator.store.view import SweepView

MOST_PROBLEMS = 20


def command(sweep: Sweep, name: str, *arguments: str) -> str:
    return shlex.join(["foldsweep", name, str(sweep.file or "SWEEP"), *arguments])


def logs_command(sweep: Sweep, cell: Cell) -> str:
    return command(sweep, "logs", cell.id if cell.variant else cell.name)


def problems(view: SweepView, cells: Sequence[Cell]) -> list[tuple[State, str]]:
    """The state and a message for each distinct error, with the cells that share it counted."""
    alike: defaultdict[tuple[State, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        state, error = view.state(cell)
        if error:
            alike[
                state, "it needs a cell that is not done" if error.startswith("it needs ") else error
            ].append(cell)
    lines: list[tuple[State, str]] = []
    for (state, error), (first, *others) in sorted(alike.items(), key=lambda item: item[0][0] != "failed"):
        who = f"{first.name} and {len(others)} more" if others else first.name
        error = error if others else view.state(first)[1] or ""
        lines.append((state, f"{who} {error}" if state == "failed" else f"{who} blocked: {error}"))
    if len(lines) > MOST_PROBLEMS:
        lines[MOST_PROBLEMS:] = [("pending", f"and {len(lines) - MOST_PROBLEMS} other errors")]
    return lines


def say_problems(display: Display, view: SweepView, cells: Sequence[Cell]) -> None:
    for state, line in problems(view, cells):
        display.say(line, COLOURS[state])


def say_stopped(display: Display, reason: str) -> None:
    display.say(f"Stopped, since {reason}. Running it again goes on from the checkpoints.")


def say_how_it_ended(
    display: Display,
    sweep: Sweep,
    view: SweepView,
    tasks: Sequence[Task],
    report: Report | None,
    stop_reason: str | None,
    seconds: float | None,
) -> None:
    if report:
        display.say(f"\n{report.table}\n")
    say_problems(display, view, [task.cell for task in tasks])
    counts: Counter[str] = Counter(view.state(cell)[0] for cell in view.listed())
    took = "; there was nothing to run" if seconds is None else f", in {duration(seconds)}"
    display.say(f"{sweep.name}: {tally(counts).plain}{'' if stop_reason else took}.", "bold")
    if stop_reason:
        say_stopped(display, stop_reason)
    if report:
        display.say(f"  Report:  {report.folder / 'index.html'}\n  Curves:  {command(sweep, 'ui')}")
