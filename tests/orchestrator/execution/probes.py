"""Workloads that behave, or misbehave, as their cell's model says."""

import ctypes
import os
import random
import subprocess
import time
from pathlib import Path

import numpy as np
import torch


def walk(cell, run):
    """Draws from every generator at each step, and leaves an artifact that depends on them all."""
    state = run.restore() or {"step": 0, "total": np.float64(0)}
    total = state["total"]
    for step in range(state["step"], cell.params["steps"]):
        total += random.random() + np.random.rand() + torch.rand(1, device=run.device).item()
        with (run.artifacts / "trail.txt").open("a") as trail:
            trail.write(f"{total!r}\n")
        run.log(step, {"total": total})
        run.progress(step + 1, cell.params["steps"])
        time.sleep(cell.params.get("pause", 0))
        run.checkpoint({"step": step + 1, "total": total})
    return {"total": total}


def wait(cell, run):
    while not Path(cell.params["until"]).exists():
        time.sleep(0.05)
    return {"total": 0}


def misbehave(cell, run):
    print("about to misbehave")
    match cell.model:
        case "raise":
            raise ValueError("no good")
        case "segfault":
            ctypes.string_at(0)
        case "exit":
            os._exit(3)
        case "killed":
            os.kill(os.getpid(), 9)
        case "nan":
            run.log(1, {"train_loss": float("nan")})
        case "hang":
            Path(cell.params["pids"]).write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
            time.sleep(600)
        case "gpu_memory" if run.device == "cuda":
            torch.empty(2**40, device="cuda")
        case "gpu_memory":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        case "host_memory":
            torch.empty(2**60, dtype=torch.uint8)
        case "full_disk":
            with Path("/dev/full").open("w") as full:
                full.write("x")
        case "bad_state":
            run.checkpoint({"parts": [torch.nn.Linear(1, 1)]})
        case "no_metrics":
            return None
    return {}
