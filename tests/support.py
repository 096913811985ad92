"""In-process stand-ins for the orchestrator, for testing a workload on its own."""

import copy
import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch


def sample(name):
    """A folder of real images. The test is skipped where there is none."""
    samples = os.environ.get("FOLDSWEEP_SAMPLES")
    if not samples or not Path(samples, name).exists():
        pytest.skip(f"no real sample '{name}'; set FOLDSWEEP_SAMPLES")
    return Path(samples, name)


class FolderBuilder:
    """Builds inputs under one folder, each once."""

    def __init__(self, root):
        self.root = Path(root)

    def need(self, wanted):
        folder = self.root / wanted.key
        if not folder.exists():
            partial = self.root / f"{wanted.key}.partial"
            partial.mkdir(parents=True, exist_ok=True)
            wanted.build(partial, self)
            partial.rename(folder)
        return folder

    def progress(self, done, total):
        pass


class Interrupted(BaseException):
    pass


class MemoryRun:
    """A `Run` that keeps every checkpoint in memory, and can stop after a number of `progress` calls."""

    def __init__(self, artifacts, inputs=None, *, device="cpu", upstream=None, resume=None, stop_after=None):
        self.artifacts, self.inputs, self.device, self.upstream = (
            Path(artifacts),
            inputs or {},
            device,
            upstream,
        )
        self.artifacts.mkdir(parents=True, exist_ok=True)
        self.data = self.inputs.get("data")
        self.saved = resume.saved if resume else None
        self.points = list(self.saved["points"]) if self.saved else []
        self.notes, self.settled, self.beats, self.stop_after = {}, {}, 0, stop_after
        random.seed(0)
        np.random.seed(0)
        torch.manual_seed(0)

    @property
    def stopping(self):
        return self.stop_after is not None and self.beats >= self.stop_after

    def restore(self):
        if self.saved is None:
            return None
        torch.set_rng_state(self.saved["cpu"])
        if self.device == "cuda":
            torch.cuda.set_rng_state(self.saved["cuda"])
        return copy.deepcopy(self.saved["state"])

    def checkpoint(self, state):
        state = state() if callable(state) else state
        on_cpu = torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.detach().cpu(), dict(state))
        self.saved = {
            "state": copy.deepcopy(on_cpu),
            "points": list(self.points),
            "cpu": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state() if self.device == "cuda" else None,
        }
        if self.stopping:
            raise Interrupted

    def log(self, step, metrics):
        self.points.append((step, {name: float(value) for name, value in metrics.items()}))

    def progress(self, done, total):
        self.beats += 1

    def note(self, **facts):
        self.notes.update(facts)

    def settle(self, name, proposal):
        return self.settled.setdefault(name, proposal)
