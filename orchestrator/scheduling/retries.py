"""What follows an attempt that did not finish, by its cause."""

from __future__ import annotations

from orchestrator.execution.job import Ended
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.board import Running
from orchestrator.scheduling.needs import Need

MOST_INTERRUPTIONS = 20
INTERRUPTIONS_IN_ONE_PLACE = 3  # after these, a cell tries another device
LARGER = 1.05


def give_up_reason(running: Running, ended: Ended, retries: int, measured: Measurements) -> str | None:
    """None means that the cell is tried again, with whatever this has changed in its `Work`.

    A cell that now needs more memory than any device has is found out when it cannot be placed.
    """
    work = running.work
    work.last_problem, work.started_before = ended.error, True
    if ended.ending == "bad_input":
        return f"failed: {ended.error.partition(': ')[2]}"
    if ended.ending == "error" or (ended.ending == "gpu_memory" and not running.device.is_gpu):
        work.errors += 1
        times = {1: "", 2: " twice"}.get(work.errors, f" {work.errors} times")
        return f"failed{times}: {ended.error}" if work.errors > retries else None
    if ended.ending == "gpu_memory":
        return _more_gpu_memory(running, ended, measured)
    if ended.ending == "host_memory":
        _more_host_memory(running, ended, measured)
        return None
    work.interruptions = 1 if ended.usage.checkpoints else work.interruptions + 1
    if work.interruptions > MOST_INTERRUPTIONS:
        return f"was interrupted {work.interruptions} times in a row with no new checkpoint: {ended.error}"
    if ended.ending == "lost" and work.interruptions >= INTERRUPTIONS_IN_ONE_PLACE:
        work.failed_on.add(running.device.id)
    return None


def _more_gpu_memory(running: Running, ended: Ended, measured: Measurements) -> str | None:
    """Twice the room, then a whole GPU, then a larger one."""
    work, device = running.work, running.device
    if ended.shared:
        doubled = 2 * max(Need.of(work, measured).on_gpu(device), ended.usage.gpu_memory)
        work.exclusive |= bool(work.more_gpu_memory) or not 0 < doubled <= 0.8 * device.usable_memory
        work.more_gpu_memory = int(doubled)
        return None
    size = f"{_gb(device.memory)} " if device.memory else ""
    others = f", of which other programs hold {_gb(device.foreign_memory)}" * (device.foreign_memory > 2**30)
    work.last_problem = f"out of memory with the whole {size}GPU{others}. Add a larger GPU and run again"
    if not device.memory:
        return f"failed: {work.last_problem}"
    had = max(device.memory - device.foreign_memory, work.least_gpu_memory)
    work.exclusive, work.least_gpu_memory = True, int(had * LARGER) + 2**28
    return None


def _more_host_memory(running: Running, ended: Ended, measured: Measurements) -> None:
    """Twice the room, then a whole machine, then a larger one."""
    work, host = running.work, running.device.host
    if not running.had_host_company or work.least_host_memory >= host.memory:
        work.last_problem = (
            f"out of memory with a whole machine's {_gb(host.memory)} ({ended.error}). "
            "Add a machine with more memory and run again"
        )
        work.least_host_memory = int(host.memory * LARGER)
    elif work.least_host_memory:
        work.least_host_memory = host.memory
    else:
        doubled = 2 * max(Need.of(work, measured).on_host(host), ended.usage.host_memory)
        work.least_host_memory = min(doubled, host.memory)


def _gb(size: float) -> str:
    return f"{size / 2**30:.0f} GB"
