"""What commands from other packages may ask of the orchestrator."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from orchestrator.contract import Files, Outcome


class CommandHost:
    def files(self) -> Files:
        from orchestrator.planning.files import LocalFiles

        return LocalFiles(Path.cwd())

    def outcomes(self, sweep: Path, select: str = "") -> Sequence[Outcome]:
        from orchestrator.planning import selection
        from orchestrator.planning.reading import read_sweep
        from orchestrator.scheduling.inspection import reportable, view_sweep

        read = read_sweep(sweep)
        sys.path.insert(0, str(read.folder))  # the cells' models may be the user's own
        outcomes = {outcome.cell.id: outcome for outcome in reportable(view_sweep(read))}
        return [outcomes[cell.id] for cell in selection.select([o.cell for o in outcomes.values()], select)]

    def run(self, sweep: Path) -> int:
        from orchestrator.api import run

        return run(sweep)
