"""Which number format a cell computes in."""

from __future__ import annotations

import torch

from orchestrator.contract import Run


def has_bfloat16(device: str) -> bool:
    """True where the hardware computes in bfloat16, rather than emulating it."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def settle_precision(asked: str, run: Run) -> str:
    """`auto` is decided by a store's first cell, so that all of a table is in one precision."""
    precision = asked
    if asked == "auto":
        precision = run.settle("precision", "bf16" if has_bfloat16(run.device) else "fp32")
    run.note(precision=precision)
    return precision


def autocast(device: torch.device, precision: str) -> torch.autocast:
    # Cached casts would go stale between the two updates of a GAN step, and cannot be captured.
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False)
