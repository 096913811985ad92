"""foldsweep from a script or a notebook."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.contract import BadInput
from orchestrator.planning.reading import read_sweep
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.changes import answer_from
from orchestrator.scheduling.inspection import reportable, view_sweep

if TYPE_CHECKING:
    import pandas as pd


def run(
    sweep: Sweep | Path | str,
    *,
    only: str = "",
    redo: bool = False,
    keep: bool = False,
    address: str | None = None,
    debug: bool = False,
) -> int:
    """Do what `foldsweep run` does. Gives 0 if the chosen cells are done and 1 if not; raises BadInput."""
    from orchestrator.scheduling.session import Options, run_sweep

    if debug and address:
        raise BadInput("--debug runs in this process, so it takes no --address")
    options = Options(only, answer_from(redo, keep), address, debug)
    return 0 if run_sweep(read_sweep(sweep), options) else 1


def search(
    sweep: Sweep | Path | str,
    *,
    out: Path | str | None = None,
    only: str = "",
    redo: bool = False,
    keep: bool = False,
    address: str | None = None,
) -> int:
    """Do what `foldsweep search` does, and give its exit status."""
    from orchestrator.scheduling.session import Options
    from orchestrator.search.session import search_sweep

    options = Options(only, answer_from(redo, keep), address)
    return 0 if search_sweep(read_sweep(sweep), options, Path(out) if out else None) else 1


def results(sweep: Sweep | Path | str) -> pd.DataFrame:
    """A row for each finished run, as in the report's results.csv."""
    from orchestrator.aggregate.results import results_frame

    return results_frame(reportable(view_sweep(read_sweep(sweep))))
