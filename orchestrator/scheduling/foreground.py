"""Runs one cell in the driver's own process, where a debugger can reach it."""

from __future__ import annotations

import os
from contextlib import chdir
from pathlib import Path
from threading import Event
from unittest import mock

import torch

from orchestrator.execution.attempt import perform
from orchestrator.execution.claims import claim_attempt
from orchestrator.execution.devices import Hardware
from orchestrator.execution.job import Job
from orchestrator.scheduling.display import Display
from orchestrator.store.scratch import scratch_folder
from orchestrator.store.view import SweepView


def run_in_foreground(job: Job, may_use_gpu: bool, view: SweepView, display: Display) -> None:
    ledger = view.ledger
    device = Hardware("0" if may_use_gpu and torch.cuda.is_available() else None).info
    attempt, _ = claim_attempt(ledger.blobs, job, device)
    display.say(f"Running {job.cell.name} in this process, on {device.name}.")
    with scratch_folder(ledger.blobs) as scratch, chdir(Path.cwd()), mock.patch.dict(os.environ):
        ending, error = perform(job, attempt, device.torch_device, scratch, Event(), lambda **_: None)
    ledger.write(attempt.record("end"), ending=ending, error=error, shared=False, notes={})
    if error:
        ledger.write(attempt.record("verdict"), error=f"failed: {error}")
    ledger.refresh()
