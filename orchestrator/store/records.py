"""The small records that say what happened to each cell. Each is written once and never changed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from orchestrator.contract import Attempt, Metrics

Record = dict[str, Any]
Ending = Literal[
    "done",
    "stopped",  # asked to, or its node is being taken away
    "lost",  # its node, its actor or its process was killed from outside
    "store",  # the store failed, or a disk is full
    "gpu_memory",
    "host_memory",
    "error",  # an exception, a fatal signal, a loss that is not finite, or no progress
    "bad_input",
]


@dataclass(frozen=True)
class AttemptId:
    cell: str
    generation: int
    number: int

    @property
    def folder(self) -> str:
        return f"{generation_folder(self.cell, self.generation)}/a{self.number}"

    def record(self, what: str) -> str:
        return record_name(self.cell, f"g{self.generation}", f"a{self.number}", what)

    @property
    def result(self) -> str:
        return record_name(self.cell, f"g{self.generation}", "result")


def generation_folder(cell: str, generation: int) -> str:
    return f"cells/{cell}/g{generation}"


def cell_hash(cell: str) -> str:
    return cell.rpartition("-")[2]


def record_name(cell: str, *parts: str) -> str:
    return "-".join([cell_hash(cell), *parts]) + ".json"


@dataclass
class Generation:
    """The attempts at a cell since it was last started afresh, by number."""

    claims: dict[int, Record] = field(default_factory=dict)
    ends: dict[int, Record] = field(default_factory=dict)
    verdicts: dict[int, Record] = field(default_factory=dict)  # the driver gave up after this attempt
    result: Record | None = None

    @property
    def last(self) -> int:
        return max(self.claims, default=0)

    @property
    def metrics(self) -> Metrics:
        return {name: float(value) for name, value in self.result["metrics"].items()} if self.result else {}

    def attempts(self) -> list[Attempt]:
        return [self._attempt(number) for number in sorted(self.claims)]

    def _attempt(self, number: int) -> Attempt:
        claim, end = self.claims[number], self.ends.get(number, {})
        if self.result and self.result["attempt"] == number:  # true even if its end was never written
            end = {**end, "ending": "done", "time": self.result["time"], "notes": self.result["notes"]}
        return Attempt(
            number=number,
            started=claim["time"],
            ended=end.get("time"),
            ending=end.get("ending", ""),
            host=claim["host"],
            device=claim["device"],
            device_name=claim["device_name"],
            shared=end.get("shared", False),
            code=claim["code"],
            versions=claim["versions"],
            notes=end.get("notes", {}),
        )


@dataclass
class History:
    """Everything recorded about one cell."""

    redone: int = 0
    generations: dict[int, Generation] = field(default_factory=dict)
    kept_code: set[str] = field(default_factory=set)

    def add(self, name: str, record: Record) -> None:
        match name.removesuffix(".json").split("-")[1:]:
            case ["redo", count]:
                self.redone = max(self.redone, int(count))
            case ["keep", code]:
                self.kept_code.add(code)
            case [generation, "result"]:
                self._generation(generation).result = record
            case [generation, attempt, what]:
                held = self._generation(generation)
                by_attempt = {"claim": held.claims, "end": held.ends, "verdict": held.verdicts}[what]
                by_attempt[int(attempt[1:])] = record

    def _generation(self, label: str) -> Generation:
        return self.generations.setdefault(int(label[1:]), Generation())
