"""The kinds of failure that foldsweep tells apart."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Literal

_GPU_SIGNS = (
    "cuda out of memory",
    "cuda error: out of memory",
    "cuda driver error: out of memory",
    "[cuda]: out of memory",  # Triton
    "cuda_error_out_of_memory",
    "_alloc_failed",  # cuBLAS, cuDNN and cuFFT
    "_allocation_failed",
    "resource_exhausted: out of memory",  # XLA
)
_HOST_SIGNS = (
    "defaultcpuallocator: can't allocate memory",
    "defaultcpuallocator: not enough memory",
    "host_allocation_failed",
)


class BadInput(ValueError):
    """A mistake in something the user supplied. Commands print the message and exit 2."""


class Unavailable(Exception):
    """Data or weights that cannot be had. Blocks only the cells that need them."""


class StoreError(Exception):
    """The store cannot be reached, refuses us or is full. It is never a cell's fault."""


NO_TRACEBACK = (BadInput, Unavailable, StoreError)  # their messages say it all, and commands exit 2


def unknown(what: str, name: object, valid: Iterable[str]) -> BadInput:
    """The error for a misspelt name, with the nearest valid one."""
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return BadInput(f"unknown {what} '{name}'.{hint} Valid: {', '.join(names) or 'none'}.")


def match_name(
    what: str, name: str, valid: Iterable[str], spelling: Callable[[str], str] = str.casefold
) -> str:
    """The valid name that is spelt like `name`; by default, whatever the letter case."""
    names = list(valid)
    alike = [each for each in names if spelling(each) == spelling(name)]
    if name not in names and len(alike) != 1:
        raise unknown(what, name, names)
    return name if name in names else alike[0]


def exhausted_memory(error: BaseException | None) -> Literal["gpu_memory", "host_memory"] | None:
    """The memory that ran out, if any did. Compilers and libraries wrap the allocator's error in their own."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        text = str(error).lower()
        if isinstance(error, MemoryError) or any(sign in text for sign in _HOST_SIGNS):
            return "host_memory"
        if type(error).__name__ == "OutOfMemoryError" or any(sign in text for sign in _GPU_SIGNS):
            return "gpu_memory"
        error = error.__cause__ or error.__context__
    return None
