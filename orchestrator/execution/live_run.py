"""The `Run` that a workload is given."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import torch

from orchestrator.contract import Cell, Metrics, Point, Run, fingerprint
from orchestrator.execution.job import Job
from orchestrator.execution.saver import Saver
from orchestrator.execution.state import resume, snapshot
from orchestrator.store.blobs import Blobs, encode, get_json
from orchestrator.store.inputs import input_folder
from orchestrator.store.records import AttemptId
from orchestrator.store.transfer import local_copy

T = TypeVar("T")
Tell = Callable[..., None]
TELL_SECONDS = 0.25
CUDA_CONTEXT_BYTES = 800 * 2**20  # the driver's and libraries' share, which torch does not count


class Stopped(BaseException):
    """Ends a cell that was asked to stop. Not an Exception, so that its own handlers let it pass."""


def as_metrics(values: object, source: str) -> Metrics:
    if not isinstance(values, Mapping):
        raise TypeError(f"{source} must be a dict of numbers, not {type(values).__name__}")
    metrics = {}
    for name, value in values.items():
        try:
            metrics[str(name)] = float(value.detach() if isinstance(value, torch.Tensor) else value)
        except (TypeError, ValueError, RuntimeError):
            raise TypeError(f"{source} must be a dict of numbers, but '{name}' is {value!r:.80}") from None
    return metrics


class LiveRun:
    def __init__(
        self, job: Job, attempt: AttemptId, blobs: Blobs, device: str, scratch: Path, stop: Event, tell: Tell
    ) -> None:
        self._job, self._blobs, self._stop, self._tell = job, blobs, stop, tell
        self._attempt, self.device = attempt, device
        self.inputs: Mapping[str, Path] = {name: self._input(key) for name, key in job.inputs.items()}
        self.data = self.inputs.get("data")
        if job.data is not None:
            self.data = self.data / job.data if self.data else Path(job.data)
        self.upstream: Path | None = None
        if job.upstream:
            self.upstream = local_copy(
                blobs, f"{job.upstream.attempt.folder}/artifacts", job.upstream.artifacts
            )
        self.saver = Saver(blobs, attempt, scratch, job.checkpoint_every, self._on_saved)
        self.artifacts = self.saver.artifacts
        self.points: list[Point] = []
        self.notes: dict[str, Any] = {}
        self._resumable = self.saver.load()
        self._types_checked = False
        self._told = 0.0
        self._stepwise = False
        self._fraction: float | None = None

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def call(self, function: Callable[[Cell, Run], Metrics]) -> Metrics:
        """Run the cell, and give its final metrics."""
        return as_metrics(function(self._job.cell, self), f"what {self._job.workload} returns")

    def restore(self) -> Any:
        if self._resumable is None:
            return None
        data, points = self._resumable
        self.points = list(points)
        print("foldsweep: resuming from a checkpoint" + (f" at step {points[-1].step}" if points else ""))
        return resume(data, self.device)

    def checkpoint(self, state: Mapping[str, Any] | Callable[[], Mapping[str, Any]]) -> None:
        self._resumable = None
        stopping = self.stopping
        if stopping or self.saver.is_due:
            self.saver.save(state() if callable(state) else state, self.points)
        elif not self._types_checked and not callable(state):
            snapshot(state)  # fail now, not at the first save
        self._types_checked = True
        self.report()
        if stopping:
            self.saver.wait()
            raise Stopped

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        values = as_metrics(metrics, "what is logged")
        for name, value in values.items():
            if not math.isfinite(value) and name.lower().replace("/", "_").split("_")[-1] == "loss":
                raise FloatingPointError(f"{name} is not finite ({value}) at step {step}")
        self.points.append(Point(int(step), time.time(), values))
        epochs = self._job.cell.params.get("epochs")
        if not self._stepwise and isinstance(epochs, int) and 0 <= step <= epochs > 0:
            self._fraction = step / epochs
        self.report()

    def progress(self, done: float, total: float) -> None:
        self._stepwise = True
        self._fraction = min(done / total, 1.0) if total else None
        self.report()

    def note(self, **facts: Any) -> None:
        self.notes.update(json.loads(encode(facts)))
        self._tell(notes=self.notes)

    def settle(self, name: str, proposal: T) -> T:
        key = f"settled/{fingerprint([self._job.cell.workload, name])}.json"
        self._blobs.create(
            key, encode({"workload": self._job.cell.workload, "name": name, "value": proposal})
        )
        settled: T = get_json(self._blobs, key)["value"]
        return settled

    def report(self, *, at_once: bool = False) -> None:
        """Tell the runner how far the cell has come. It is also a sign of life."""
        now = time.monotonic()
        if at_once or now - self._told >= TELL_SECONDS:
            self._told = now
            self._tell(usage=self._usage(now), stepwise=self._stepwise)

    def _usage(self, now: float) -> dict[str, Any]:
        on_gpu = torch.cuda.is_initialized()
        return {
            "fraction": self._fraction,
            "fraction_time": now,
            "step": self.points[-1].step if self.points else None,
            "gpu_memory": torch.cuda.max_memory_reserved() + CUDA_CONTEXT_BYTES if on_gpu else 0,
        }

    def _on_saved(self) -> None:
        self._tell(usage={"checkpoints": self.saver.saved})

    def _input(self, key: str) -> Path:
        if (folder := input_folder(self._blobs, key)) is None:
            raise FileNotFoundError(f"the store no longer has the input {key}; running again rebuilds it")
        return folder
