"""What runs in each process. It gets ready, and then trains only when it is given a turn."""

import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Client
from typing import Any

import torch

from benchmarks.training.baselines import BASELINES, Pairs, endless
from benchmarks.training.grid import GRIDS
from orchestrator.contract import Cell, Metrics, Run
from workloads.data.prepared import Prepared, load_split
from workloads.training.stepping import SETTING

BASELINE_IMAGES = {"gan": 64, "ugi": 128}  # in a turn; their loaders never pause, so it can be short
PROFILED_STEPS = 4


def baseline(cell: Cell, run: Run) -> Metrics:
    """A turn names one of the loops that this process holds, and whether it is only to warm up."""
    data, split, params = Prepared(run.data), load_split(run.inputs["split"], 0), cell.params
    batches = endless(Pairs(data, split.train, cell.workload == "ugi"), params["batch_size"], run.device)
    scored = Pairs(data, split.test, augment=False)
    images = min(BASELINE_IMAGES[cell.workload], len(split.train))
    steps, loops = images // params["batch_size"], {}
    for way in params["ways"]:
        loops[way] = BASELINES[cell.workload](
            way, run.device, cell.model, params["image_size"], len(data.classes)
        )
        loops[way].epoch(batches, 2, scored, images // 4)
        torch.cuda.empty_cache()
    with Client(params["referee"]) as referee, suppress(EOFError):
        referee.send({"id": cell.id, "steps": steps})
        while order := referee.recv():
            if order == "rest":
                torch.cuda.empty_cache()
            else:
                way, timed = order
                loops[way].epoch(batches, steps if timed else 1, scored, images // 4)
            referee.send(None)
    return {}


def foldsweep(cell: Cell, run: Run) -> Metrics:
    """The real workload. A turn is one of its epochs, scoring included."""
    params = dict(cell.params)
    os.environ[SETTING] = params.pop("way")
    paced = PacedRun(run, cell.id, params.pop("referee"))
    return GRIDS[cell.workload].workload.train(replace(cell, params=params), paced)


class PacedRun:
    """Passes everything on to the real run, and waits between epochs."""

    def __init__(self, run: Run, cell_id: str, address: str) -> None:
        self._run, self._address, self._referee = run, address, None
        self._facts: dict[str, Any] = {"id": cell_id}
        self._began, self._profile, self._beats, self._answer = time.monotonic(), None, 0, None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def note(self, **facts: Any) -> None:
        self._facts |= facts
        self._run.note(**facts)

    def progress(self, done: float, total: float) -> None:
        self._run.progress(done, total)
        self._facts.setdefault("steps", round(1 / done))
        self._beats += 1
        if self._profile and self._beats == PROFILED_STEPS:
            torch.cuda.synchronize()
            self._profile.stop()
            self._answer, self._profile = kernel_times(self._profile), None

    def checkpoint(self, state: Any) -> None:
        if self._referee is None:
            # The first epoch is counted as start-up, and one checkpoint is timed.
            self._facts["start_up_seconds"] = (saving := time.monotonic()) - self._began
            self._run.checkpoint(state)
            self._facts["checkpoint_seconds"] = time.monotonic() - saving
            self._run.saver.wait()
            self._facts["peak_gb"] = torch.cuda.max_memory_reserved() / 2**30
            self._facts["held_gb"] = torch.cuda.memory_reserved() / 2**30
            self._referee = Client(self._address)
            self._answer = self._facts
        while True:
            self._referee.send(self._answer)
            order, self._beats, self._answer = self._referee.recv(), 0, None
            if order != "rest":
                break
            torch.cuda.empty_cache()
        if order == "profile":
            self._profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
            self._profile.start()


def kernel_times(profile: torch.profiler.profile) -> list[tuple[str, float, float]]:
    """Per step, slowest first: each kernel's name, launches and microseconds."""
    launches, microseconds = Counter(), Counter()
    for event in profile.profiler.kineto_results.events():
        if event.device_type() == torch.autograd.DeviceType.CUDA:
            launches[event.name()] += 1 / PROFILED_STEPS
            microseconds[event.name()] += event.duration_ns() / 1000 / PROFILED_STEPS
    return [(name, launches[name], time) for name, time in microseconds.most_common()]
