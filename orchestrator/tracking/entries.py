"""What the mirror is told about a cell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from orchestrator.contract import Cell, Metrics, State, fingerprint
from orchestrator.store.blobs import Blobs
from orchestrator.store.records import Generation, Record
from orchestrator.store.view import StoredCell, SweepView

FINISH = "finish"  # in place of an entry: there will be no more


@dataclass(frozen=True)
class Entry:
    cell: Cell
    state: State
    error: str | None
    metrics: Metrics
    generation: int
    attempts: int
    claim: Record
    result: Record | None

    @staticmethod
    def of(cell: Cell, view: SweepView) -> Entry | None:
        """None for a cell that has never started. A cell being redone keeps its old run meanwhile."""
        cell = view.cells[cell.upstream] if cell.kind == "score" else cell
        outcome, stored = view.outcome(cell), view.stored(cell)
        claims, result = stored.generation.claims, stored.generation.result
        if not claims:
            return None
        claim = {
            **claims.get(stored.attempt.number, {}),
            "time": claims[min(claims)]["time"],
            "identity": None,
        }
        state = "done" if result else outcome.state
        return Entry(cell, state, outcome.error, outcome.metrics, stored.number, max(claims), claim, result)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Entry:
        return Entry(**{**fields, "cell": Cell(**fields["cell"])})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "cell": vars(self.cell)}

    @property
    def stamp(self) -> str:
        """Equal stamps mean that a run is up to date, unless its cell is running."""
        cell = self.cell
        return fingerprint(
            [self.state, self.error, self.metrics, self.generation, self.attempts, cell.variant, cell.family]
        )

    def stored(self, blobs: Blobs) -> StoredCell:
        generation = Generation({self.attempts: self.claim}, result=self.result)
        return StoredCell(blobs, self.cell, self.generation, generation)
