"""Spares work on many large arrays most of its page faults."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
KEEPING = {M_TRIM_THRESHOLD: -1, M_MMAP_MAX: 0}
# Once set, the thresholds no longer adapt. These are where they would have ended.
AFTERWARDS = {M_TRIM_THRESHOLD: 64 * 2**20, M_MMAP_THRESHOLD: 32 * 2**20, M_MMAP_MAX: 65_536}


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc gives each large block back to the system when it is freed. Within this, it does so at the end."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option in KEEPING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in AFTERWARDS.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)
