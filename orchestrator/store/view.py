"""Joins a sweep's cells with the store's records: the state and the results of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.contract import Attempt, Cell, Outcome, Point, State
from orchestrator.store.blobs import Blobs, get_json
from orchestrator.store.checkpoints import committed_checkpoints
from orchestrator.store.inputs import input_folder
from orchestrator.store.lease import Lease
from orchestrator.store.ledger import Ledger
from orchestrator.store.records import AttemptId, Generation
from orchestrator.store.transfer import local_copy


@dataclass(frozen=True)
class StoredCell:
    """`contract.Stored` for one generation of a cell."""

    blobs: Blobs
    cell: Cell
    number: int
    generation: Generation
    scores: Sequence[StoredCell] = ()

    @property
    def attempt(self) -> AttemptId:
        """The attempt that finished, or else the last one."""
        result = self.generation.result
        return AttemptId(self.cell.id, self.number, result["attempt"] if result else self.generation.last)

    def attempts(self) -> Sequence[Attempt]:
        return self.generation.attempts()

    def curves(self) -> Sequence[Point]:
        if self.generation.result:
            return [
                Point(**point) for point in get_json(self.blobs, f"{self.attempt.folder}/curves.json") or ()
            ]
        if not self.generation.claims:
            return []
        newest = next(committed_checkpoints(self.blobs, self.cell.id, self.number), None)
        return newest.points if newest else []

    def artifact_sizes(self) -> Mapping[str, int]:
        sizes: dict[str, int] = self.generation.result["artifacts"] if self.generation.result else {}
        return sizes

    def artifact(self, name: str) -> Path | None:
        for score in self.scores:
            if name == f"scores-{score.cell.extra_metric.rpartition(':')[2]}.parquet":
                return score.artifact("scores.parquet")
        if name in self.artifact_sizes():
            with suppress(FileNotFoundError):
                path = local_copy(self.blobs, f"{self.attempt.folder}/artifacts", [name]) / name
                return path if path.exists() else None
        return None

    def input(self, name: str) -> Path | None:
        key = self.generation.claims.get(self.attempt.number, {}).get("inputs", {}).get(name)
        return input_folder(self.blobs, key) if key else None

    def log(self, number: int) -> str:
        attempt = AttemptId(self.cell.id, self.number, number)
        return (self.blobs.get(f"{attempt.folder}/log.txt") or b"").decode(errors="replace")


class SweepView:
    """`blocked` gives the reason for each cell that planning found it cannot run."""

    def __init__(
        self, cells: Sequence[Cell], blocked: Mapping[str, str], ledger: Ledger, lease: Lease
    ) -> None:
        self.cells = {cell.id: cell for cell in cells}
        self.blocked = blocked
        self.ledger = ledger
        self.lease = lease
        self.driver = lease.token if lease.is_live else None
        self.dependants: defaultdict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            self.dependants[cell.upstream].append(cell)

    def listed(self) -> Iterator[Cell]:
        """The cells that users see. A `score` cell shows as part of the cell that it scores."""
        return (cell for cell in self.cells.values() if cell.kind != "score")

    def generation_number(self, cell: Cell) -> int:
        """Redoing a cell also outdates whatever was computed from it."""
        inherited = self.generation_number(self.cells[cell.upstream]) if cell.upstream else 0
        return self.ledger.history(cell.id).redone + inherited

    def current(self, cell: Cell) -> StoredCell:
        number = self.generation_number(cell)
        generation = self.ledger.history(cell.id).generations.get(number) or Generation()
        return StoredCell(self.ledger.blobs, cell, number, generation)

    def state(self, cell: Cell) -> tuple[State, str | None]:
        """The state, and the error if there is one."""
        generation = self.current(cell).generation
        last = generation.last
        if generation.result:
            return "done", None
        if last and last not in generation.ends and generation.claims[last]["driver"] == self.driver:
            return "running", None
        if reason := self.blocked.get(cell.id) or self.lease.blocked.get(cell.id):
            return "blocked", reason
        if cell.upstream:
            upstream = self.cells[cell.upstream]
            if (state := self.state(upstream)[0]) in ("failed", "blocked"):
                return (
                    "blocked",
                    f"it needs {upstream.name}, which {'failed' if state == 'failed' else 'is blocked'}",
                )
        if last in generation.verdicts:
            return "failed", generation.verdicts[last]["error"]
        return "pending", None

    def outcome(self, cell: Cell) -> Outcome:
        """The cell now. While it is being redone, its metrics are those of its old result."""
        state, error = self.state(cell)
        stored = self.stored(cell)
        metrics = stored.generation.metrics
        for score in stored.scores:
            metrics |= score.generation.metrics
        for score_cell in self._score_cells(cell) if state == "done" else ():
            if problem := self.state(score_cell)[1]:
                error = f"{score_cell.extra_metric}: {problem}"
        notes = stored.generation.result["notes"] if stored.generation.result else {}
        attempts = len(self.current(cell).generation.claims)
        return Outcome(cell, state, stored, metrics, notes, attempts, error)

    def stored(self, cell: Cell) -> StoredCell:
        """The newest generation that has a result, or else the current one."""
        generations = self.ledger.history(cell.id).generations
        finished = [number for number, generation in generations.items() if generation.result]
        if not finished:
            return self.current(cell)
        number = max(finished)
        source = AttemptId(cell.id, number, 0).result
        scores = [self.stored(score) for score in self._score_cells(cell)]
        of_this = [s for s in scores if s.generation.result and s.generation.result["upstream"] == source]
        return StoredCell(self.ledger.blobs, cell, number, generations[number], of_this)

    def _score_cells(self, cell: Cell) -> list[Cell]:
        return [other for other in self.dependants.get(cell.id, ()) if other.kind == "score"]
