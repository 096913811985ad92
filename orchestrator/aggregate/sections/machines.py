"""Where the cells ran, for how long and with which software."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import pandas as pd

from orchestrator.aggregate.document import Block, Row, Table, Value, number
from orchestrator.aggregate.figures.timeline import timeline_figure
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import count, listing, sentences
from orchestrator.contract import Attempt, Cell

Tries = Sequence[tuple[Cell, Attempt]]


def tries_of(study: Study) -> list[tuple[Cell, Attempt]]:
    found = zip(study.outcomes, study.records.attempts(study.outcomes), strict=True)
    return [(outcome.cell, attempt) for outcome, attempts in found for attempt in attempts]


def busy_hours(attempts: Sequence[Attempt]) -> float:
    """Time in which a device ran anything counts once, however many cells shared it."""
    total, busy_until = 0.0, defaultdict[tuple[str, str], float](float)
    for attempt in sorted(attempts, key=lambda attempt: attempt.started):
        if attempt.ended is not None:
            device = attempt.host, attempt.device
            total += max(0.0, attempt.ended - max(attempt.started, busy_until[device]))
            busy_until[device] = max(busy_until[device], attempt.ended)
    return total / 3600


def _hours(hours: float) -> Value:
    return number(hours, ",.2f" if hours >= 0.1 else ".4f")


def machine_blocks(tries: Tries) -> list[Block | None]:
    """Hardware, hours, versions and the timeline."""
    if not tries:
        return []
    kinds = defaultdict(list)
    for _, attempt in tries:
        kinds[attempt.device_name or attempt.device].append(attempt)
    hardware: list[Row] = [
        [
            *(kind, number(len({(a.host, a.device) for a in attempts}), "d"), number(len(attempts), ",")),
            *(number(sum(a.shared for a in attempts), ","), _hours(busy_hours(attempts))),
        ]
        for kind, attempts in kinds.items()
    ]
    on_gpus = [attempt for _, attempt in tries if attempt.device.startswith("gpu")]
    unended = sum(attempt.ended is None for _, attempt in tries)
    days = sorted({datetime.fromtimestamp(attempt.started, UTC).date() for _, attempt in tries})
    summary = sentences(
        f"The cells took {count(len(tries), 'attempt')}",
        f"on {days[0]} (UTC)" if len(days) == 1 else f"from {days[0]} to {days[-1]} (UTC)",
        f"and {_hours(busy_hours(on_gpus))} GPU-hours." if on_gpus else "and used no GPU.",
        f"The hours leave out {count(unended, 'attempt')} still running or lost." * bool(unended),
    )
    columns = ["Device", "Count", "Attempts", "On a shared device", "Hours"]
    note = (
        "Hours count the time in which a device ran at least one of these cells, failed attempts included. "
        "The scoring of extra metrics, and runs that were redone or have left the sweep, are not counted."
    )
    return [
        summary,
        Table("hardware", "Hardware", columns, hardware, note),
        *_versions(tries),
        timeline_figure(tries),
    ]


def _versions(tries: Tries) -> list[Block]:
    facts: dict[str, Counter[str]] = defaultdict(Counter)
    by_workload = defaultdict(set)
    for cell, attempt in tries:
        if attempt.ending == "done":
            own = {"code": attempt.code, "precision": attempt.notes.get("precision")}
            for name, value in {
                **attempt.versions,
                **{f"{cell.workload} {k}": v for k, v in own.items()},
            }.items():
                if value and (cell.kind == "train" or not name.endswith(" precision")):
                    facts[name][str(value)] += 1
            if cell.kind == "train":
                by_workload[cell.workload].add(attempt.device_name)
    rows: list[Row] = [
        [name, listing(value + f" ({count(n, 'cell')})" * (len(seen) > 1) for value, n in seen.most_common())]
        for name, seen in facts.items()
    ]
    differing = [name for name, seen in facts.items() if len(seen) > 1]
    differing += [f"{workload} device" for workload, devices in by_workload.items() if len(devices) > 1]
    return [
        f"Finished cells differ in {listing(differing)}." * bool(differing),
        Table("versions", "Software of the finished cells", ["What", "Version"], rows),
    ]


def attempts_frame(tries: Tries) -> pd.DataFrame:
    """What attempts.csv holds."""
    rows = [
        (
            *(cell.id, cell.variant, a.number, a.host, a.device, a.device_name, a.shared, a.ending),
            datetime.fromtimestamp(a.started, UTC).isoformat(timespec="seconds"),
            None if a.ended is None else round(a.ended - a.started, 3),
        )
        for cell, a in tries
    ]
    columns = ["cell", "variant", "attempt", "host", "device", "device_name", "shared", "ending"]
    return pd.DataFrame(rows, columns=[*columns, "started", "seconds"])
