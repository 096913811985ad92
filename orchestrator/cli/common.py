"""Arguments and output that several commands share."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.aggregate.wording import aligned
from orchestrator.contract import Outcome

if TYPE_CHECKING:
    from orchestrator.store.view import SweepView

SweepFile = Annotated[
    Path, typer.Argument(metavar="SWEEP", help="A sweep file, or a Python file with a Sweep.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
Only = Annotated[str, typer.Option(help="A cell's name, or selectors such as model=unet,fold=3.")]
Redo = Annotated[bool, typer.Option("--redo", help="Start the chosen cells and their dependants afresh.")]
Keep = Annotated[bool, typer.Option("--keep", help="Keep results although your code has changed.")]
Address = Annotated[
    str | None, typer.Option(help="A Ray cluster: auto, or host:port. Left out: this machine.")
]
STATES = ("done", "running", "pending", "failed", "blocked")
MOST_ROWS = 60


def cell_json(outcome: Outcome) -> dict[str, Any]:
    fields = ("id", "kind", "workload", "model", "variant", "dataset", "eval_dataset", "fold", "seed")
    return {
        **{name: getattr(outcome.cell, name) for name in fields},
        "state": outcome.state,
        "attempts": outcome.attempts,
        "metrics": {name: value if math.isfinite(value) else None for name, value in outcome.metrics.items()},
        "error": outcome.error,
    }


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_states(view: SweepView) -> None:
    """Cells by state: for each model if that fits a screen, and otherwise for each workload."""
    from orchestrator.scheduling.closing import problems

    cells = list(view.listed())
    by_model = len({(cell.workload, cell.model) for cell in cells}) <= MOST_ROWS
    groups: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for cell in cells:
        groups[cell.workload, cell.model if by_model else "all"][view.state(cell)[0]] += 1
    rows = [[*key, *(str(counts[state] or "-") for state in STATES)] for key, counts in groups.items()]
    print(*aligned([["workload", "model", *STATES], *rows]), sep="\n")
    for _, line in problems(view, list(view.cells.values())):
        print(f"\n{line}")
