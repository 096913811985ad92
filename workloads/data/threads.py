"""Work on many pictures with all cores, and with few of them in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

MAX_THREADS = 8


def in_threads(work: Callable[[Item], T], items: Iterable[Item], ahead: int = 0) -> Iterator[T]:
    """Like `map`, working on `ahead` items before they are asked for; by default, four for each thread.

    Pillow, NumPy and hashlib release the interpreter's lock, so threads are enough.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[T]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > (ahead or 4 * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
