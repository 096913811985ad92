"""Turns what running cells report into measurements."""

from __future__ import annotations

from collections.abc import Mapping

from orchestrator.execution.job import Ended, Usage
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Device, Running

WINDOW_SECONDS = 5
START_UP_SECONDS = 120  # a cell still silent after this long is taken to be working all the same


def count_crowd(device: Device, now: float) -> None:
    """Call before the device gains or loses a cell."""
    for running in device.running.values():
        running.crowd_seconds += len(device.running) * (now - max(running.counted_until, running.started))
        running.counted_until = now
        running.window = None


def sample_running(device: Device, usage: Mapping[str, Usage], measured: Measurements, now: float) -> None:
    for cell, running in device.running.items():
        running.usage = usage.get(cell, running.usage)
        if running.usage.fraction is not None:
            running.work.left = 1 - running.usage.fraction
        if running.usage.step is not None:  # a whole epoch, with its evaluation, has shown the peak
            _record_memory(running, measured)
    # A neighbour that is still starting up would make sharing look free.
    if all(
        r.usage.fraction is not None or now - r.started > START_UP_SECONDS for r in device.running.values()
    ):
        # Beside lighter cells, any crowd looks good. So a mixed one only gives a model its first figure.
        is_mixed = len({work.kind.workload for work in device.works}) > 1
        for running in device.running.values():
            if not (is_mixed and measured.speeds(running.work.kind.model, device.name)):
                _sample_speed(running, len(device.running), measured)
            else:
                running.sampled = True


def sample_finished(running: Running, ended: Ended, measured: Measurements, now: float) -> None:
    running.usage = ended.usage
    if not ended.usage.fraction_time:
        return  # its result was already there, and nothing ran
    _record_memory(running, measured)
    work = running.work
    # One that resumed has done an unknown share of its work.
    if not (running.sampled or work.started_before) and now > running.started:
        crowd = max(round(running.crowd_seconds / (now - running.started)), 1)
        share = (
            (ended.usage.fraction or 1) if work.cell.kind == "search" else 1
        )  # a trial may be stopped early
        measured.record_speed(work.kind, running.device.name, crowd, share * work.amount, ended.seconds)


def _sample_speed(running: Running, crowd: int, measured: Measurements) -> None:
    usage = running.usage
    if usage.fraction is None:
        return
    if running.window is None:
        running.window = usage
        return
    seconds = usage.fraction_time - running.window.fraction_time
    gained = usage.fraction - (running.window.fraction or 0)
    if seconds >= WINDOW_SECONDS and gained > 0:
        measured.record_speed(
            running.work.kind, running.device.name, crowd, gained * running.work.amount, seconds
        )
        running.window, running.sampled = usage, True


def _record_memory(running: Running, measured: Measurements) -> None:
    work, usage = running.work, running.usage
    measured.record_memory(work.kind, work.on_gpu, usage.host_memory, usage.gpu_memory)
