"""One `search` of a sweep: run the trials that are not done, then name the winners."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.contract import Cell
from orchestrator.execution.job import watched_metric
from orchestrator.planning.selection import select
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.changes import settle_changes
from orchestrator.scheduling.closing import command, say_problems, say_stopped
from orchestrator.scheduling.session import Options, Session, open_session
from orchestrator.search.asha import stops, winner
from orchestrator.search.referee import Referee
from orchestrator.search.trials import Contest, plan_search
from orchestrator.search.tuned import tuned_path, write_tuned

MOST_LINES = 60


def search_sweep(sweep: Sweep, options: Options, out: Path | None) -> bool:
    """True if every trial of the chosen contests has been judged, and each has a winner."""
    tuned_path(sweep, out)  # refuse now, not after the training
    plan, contests = plan_search(sweep)
    named = {cell.id for cell in select(plan.cells, options.only)}
    chosen = [contest for contest in contests if any(trial.cell.id in named for trial in contest.trials)]
    with open_session(plan, options.address) as session:
        referee = Referee(contests, session.view, session.keeper.ask_to_stop)
        _run_trials(session, referee, chosen, options)
        session.view.driver = None  # nothing is running any more
        session.feed.catch_up(hurry=bool(session.keeper.stop_reason))
        cells = _cells(chosen)
        say_problems(session.display, session.view, cells)
        if reason := session.keeper.stop_reason:
            say_stopped(session.display, reason)
            return False
        _announce(sweep, session, referee, contests, out)
        return all(session.view.state(cell)[0] == "done" for cell in cells) and all(
            winner(referee.curves(contest), contest.rule) for contest in chosen
        )


def _cells(contests: Sequence[Contest]) -> list[Cell]:
    return list({trial.cell.id: trial.cell for contest in contests for trial in contest.trials}.values())


def _run_trials(session: Session, referee: Referee, contests: Sequence[Contest], options: Options) -> None:
    tasks = session.with_needs(_cells(contests))
    total = len(tasks)
    settle_changes(tasks, session.view, options.answer)
    while tasks:
        jobs, runnable = session.prepare(tasks)
        if runnable:
            session.display.say(f"{session.plan.sweep.name}: {len(runnable)} of {total} trials to run")
            session.drive(jobs, runnable, referee.oversee)
        if session.keeper.stop_reason:
            return
        # A stopped trial keeps no checkpoint, so one that is wanted after all starts again.
        tasks = session.with_needs([cell for contest in contests for cell in referee.cut_short(contest)])
        settle_changes(tasks, session.view, "redo")


def _announce(
    sweep: Sweep, session: Session, referee: Referee, contests: Sequence[Contest], out: Path | None
) -> None:
    say, view = session.display.say, session.view
    winners: defaultdict[int, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    lines, undecided, no_data = [], [], set()
    fates: Counter[str] = Counter()
    for contest in contests:
        if (first := contest.trials[0].cell).id in view.blocked:
            no_data.add(first.dataset)
            continue
        curves = referee.curves(contest)
        untried = any(view.state(trial.cell)[0] in ("pending", "blocked") for trial in contest.trials)
        if untried or referee.cut_short(contest) or not (won := winner(curves, contest.rule)):
            undecided.append(contest.name)
            continue
        stopped = stops(curves, contest.rule)
        fates.update("stopped" if n in stopped else curve.state for n, curve in enumerate(curves))
        trial, failed = contest.trials[won[0]], sum(curve.state == "failed" for curve in curves)
        remark = f"{watched_metric(first)} {won[1]:.4g}, the {'highest' if contest.rule.mode == 'max' else 'lowest'}"
        remark += f" of {len(curves)} trials" + (f", {failed} of which failed" if failed else "")
        winners[contest.grid].append(({**contest.place, "params": dict(trial.values)}, remark))
        lines.append(f"{contest.name}: {trial.cell.variant}  ({remark})")
    for line in lines[:MOST_LINES] + [f"and {len(lines) - MOST_LINES} more"] * (len(lines) > MOST_LINES):
        say(line)
    if fates:
        say(f"Trials: {', '.join(f'{count} {fate}' for fate, count in sorted(fates.items()))}.", "bold")
    if undecided or not winners:
        # Tuned models beside untuned ones would be no fair comparison.
        others = f" and {len(undecided) - 1} more" if len(undecided) > 1 else ""
        say(
            f"No sweep file is written, since {(undecided or [contests[0].name])[0]}{others} had no winner.",
            "red",
        )
        return
    path = tuned_path(sweep, out)
    remarks = [f"Not searched, for want of their data: {', '.join(sorted(no_data))}."] if no_data else []
    write_tuned(sweep, winners, remarks, path)
    say(f"  Next:    foldsweep run {shlex.quote(str(path))}\n  Curves:  {command(sweep, 'ui')}")
