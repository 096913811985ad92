"""What follows an attempt that did not finish, by its cause."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.execution.job import Ended
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Running
from orchestrator.scheduling.placement import gpu_need, host_need

MOST_INTERRUPTIONS = 20
LARGER = 1.05


def give_up_reason(running: Running, ended: Ended, retries: int, measured: Measurements) -> str | None:
    """None means that the cell is tried again, with whatever this has changed in its `Work`.

    A cell that now needs more memory than any device has is found out when it cannot be placed.
    """
    work = running.work
    work.last_problem = ended.error
    if ended.ending == "bad_input":
        return f"failed: {ended.error.partition(': ')[2]}"
    if ended.ending == "error":
        work.errors += 1
        times = {1: "", 2: " twice"}.get(work.errors, f" {work.errors} times")
        return f"failed{times}: {ended.error}" if work.errors > retries else None
    if ended.ending == "gpu_memory" and not running.device.is_gpu:
        return give_up_reason(running, replace(ended, ending="error"), retries, measured)
    if ended.ending == "gpu_memory":
        return _more_gpu_memory(running, ended, measured)
    if ended.ending == "host_memory":
        _more_host_memory(running, ended, measured)
        return None
    work.interruptions = 1 if ended.usage.checkpoints else work.interruptions + 1
    if work.interruptions > MOST_INTERRUPTIONS:
        return f"was interrupted {work.interruptions} times in a row with no new checkpoint: {ended.error}"
    return None


def _more_gpu_memory(running: Running, ended: Ended, measured: Measurements) -> str | None:
    work, device = running.work, running.device
    work.times_out_of_memory += 1
    if not ended.shared:
        others = (
            f", of which other programs hold {_gb(device.foreign_memory)}"
            if device.foreign_memory > 2**30
            else ""
        )
        size = f"{_gb(device.memory)} " if device.memory else ""
        work.last_problem = f"out of memory with the whole {size}GPU{others}. Add a larger GPU and run again"
        if not device.memory:
            return f"failed: {work.last_problem}"
        work.exclusive, work.least_gpu_memory = True, int(max(device.usable_memory, 1) * LARGER) + 2**28
    elif work.times_out_of_memory > 1 or not device.memory:
        work.exclusive = True
    else:
        doubled = 2 * max(gpu_need(work, device, measured), ended.usage.gpu_memory)
        work.exclusive = doubled > 0.8 * device.usable_memory
        work.least_gpu_memory = 0 if work.exclusive else int(doubled)
    return None


def _more_host_memory(running: Running, ended: Ended, measured: Measurements) -> None:
    work, host = running.work, running.device.host
    work.times_out_of_memory += 1
    if not running.had_host_company:
        work.last_problem = (
            f"out of memory with a whole machine's {_gb(host.memory)} ({ended.error}). "
            "Add a machine with more memory and run again"
        )
        work.least_host_memory = int(host.memory * LARGER)
    elif work.times_out_of_memory > 1:
        work.least_host_memory = host.memory
    else:
        doubled = 2 * max(host_need(work, running.device, measured), ended.usage.host_memory)
        work.least_host_memory = min(doubled, host.memory)


def _gb(size: float) -> str:
    return f"{size / 2**30:.0f} GB"
