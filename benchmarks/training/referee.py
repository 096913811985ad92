"""Starts entrants through foldsweep's device runner, and times their turns on an otherwise idle device."""

import os
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from select import select
from typing import Any
from unittest.mock import patch

from benchmarks.training.grid import GRIDS, generated_inputs, study_params
from orchestrator.contract import Cell
from orchestrator.execution.job import Job
from orchestrator.execution.runner import DeviceRunner
from orchestrator.store.inputs import InputBuilder
from orchestrator.store.ledger import open_store

ENTRANTS = "benchmarks.training.entrants"
TURN_SECONDS = 60


@dataclass
class Entrant:
    id: str
    study: str
    model: str
    runner: DeviceRunner
    facts: dict[str, Any] = field(default_factory=dict)
    line: Connection | None = None
    ended: str = ""


class Referee:
    """Baselines share a GPU by time slices, as Ray Tune's trials do. foldsweep's runner starts MPS."""

    def __init__(self, folder: Path, gpu: str | None, changes: dict[str, Any], images: int | None) -> None:
        self._store, self._changes, self._images = folder / "store", changes, images
        self._builder = InputBuilder(open_store(str(self._store), create=True))
        preload = [ENTRANTS, *(name for grid in GRIDS.values() for name in grid.workload.preload)]
        self.runners = {"foldsweep": DeviceRunner(gpu, preload)}
        with patch.dict(os.environ, FOLDSWEEP_MPS="0"):
            self.runners["baseline"] = DeviceRunner(gpu, preload)
        self._address = str(folder / "referee")
        self._door = socket.create_server(self._address, family=socket.AF_UNIX)
        self._entrants: dict[str, Entrant] = {}

    def enter(self, kind: str, study: str, model: str, **settings: Any) -> Entrant:
        params = study_params(study, **self._changes)
        inputs = generated_inputs(study, params["image_size"], self._images or GRIDS[study].images)
        for wanted in inputs.values():
            self._builder.ensure(wanted)
        number = len(self._entrants)
        cell = Cell(
            f"{kind}-{study}-{model}-{number:08x}",
            workload=study,
            model=model,
            architecture=model,
            seed=number,
            params=params | settings | {"referee": self._address},
        )
        keys = {name: wanted.key for name, wanted in inputs.items()}
        self._entrants[cell.id] = entrant = Entrant(cell.id, study, model, self.runners[kind])
        entrant.runner.start(
            Job(cell, str(self._store), f"{ENTRANTS}:{kind}", inputs=keys, checkpoint_every=0)
        )
        return entrant

    def gather(self, entrants: Sequence[Entrant], seconds: float) -> list[Entrant]:
        """Those that are ready within `seconds`."""
        deadline = time.monotonic() + seconds
        while any(not (each.line or each.ended) for each in entrants) and time.monotonic() < deadline:
            self._listen()
        return [each for each in entrants if each.line and not each.ended]

    def turn(self, entrants: Sequence[Entrant], order: Any = "train") -> tuple[float, list[Any]]:
        """Seconds until the last has finished, and their answers. Raises EOFError if one fails."""
        began = time.perf_counter()
        for each in entrants:
            each.line.send(order)
        if not all(each.line.poll(TURN_SECONDS) for each in entrants):
            raise EOFError("a turn did not end")
        return time.perf_counter() - began, [each.line.recv() for each in entrants]

    def dismiss(self, entrants: Sequence[Entrant]) -> None:
        for each in entrants:
            if each.line:
                each.line.close()
                each.facts["dismissed"] = True
            else:
                each.runner.stop(each.id, 0)
        while not all(each.ended for each in entrants):
            self._listen()

    def close(self) -> None:
        for runner in self.runners.values():
            runner.close()

    def _listen(self) -> None:
        if select([self._door], [], [], 0.05)[0]:
            line = Connection(self._door.accept()[0].detach())
            facts = line.recv()
            entrant = self._entrants[facts.pop("id")]
            entrant.facts, entrant.line = facts, line
        for runner in self.runners.values():
            for ended in runner.poll(0).ended:
                entrant = self._entrants[ended.cell]
                entrant.ended = ended.error or ended.ending
                if "dismissed" not in entrant.facts:
                    logs = (self._store / "cells" / ended.cell).rglob("log.txt")
                    print(ended.cell, entrant.ended, *(log.read_text()[-1500:] for log in logs), flush=True)
