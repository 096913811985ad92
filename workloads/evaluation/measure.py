"""Time and memory of a piece of work, on a CPU or a GPU."""

from collections.abc import Callable
from itertools import accumulate
from statistics import median
from time import perf_counter

import torch

WARM_UPS, TIMED = 10, 100
# A large model takes seconds per image on one CPU thread, while the GPU that the cell holds stands idle.
WARM_UP_SECONDS, TIMED_SECONDS, FEWEST_TIMED = 3.0, 20.0, 10


def latency(work: Callable[[], object], device: str) -> tuple[float, int]:
    """The median time of one call in milliseconds, and how many calls were timed."""

    def times(most: int, fewest: int, seconds: float) -> list[float]:
        taken: list[float] = []
        while len(taken) < fewest or (len(taken) < most and sum(taken) < seconds):
            start = perf_counter()
            work()
            if device == "cuda":
                torch.cuda.synchronize()
            taken.append(perf_counter() - start)
        return taken

    times(WARM_UPS, WARM_UPS if device == "cuda" else 1, WARM_UP_SECONDS)
    taken = times(TIMED, TIMED if device == "cuda" else FEWEST_TIMED, TIMED_SECONDS)
    return 1000 * median(taken), len(taken)


def peak_bytes(work: Callable[[], object], device: str) -> int:
    """The most memory that tensors made during `work` take at any one time."""
    if device == "cuda":
        work()  # the libraries make their handles and workspaces on first use
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        work()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as record:
        work()
    assert record.kineto_results is not None
    changes = [event for event in record.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return int(max(accumulate((event.nbytes() for event in changes), initial=0)))
