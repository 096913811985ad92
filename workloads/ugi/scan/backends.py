"""Which back end runs the scan. A kernel is used only once it has matched the portable scan."""

import functools
import importlib
import logging
import os
from typing import cast

import torch

from orchestrator.contract import BadInput, exhausted_memory, unknown
from workloads.ugi.scan.operands import Backend, Operands, random_operands

SETTING = "FOLDSWEEP_SCAN"
MODULES = {
    "triton": "triton_scan",
    "mamba-ssm": "mamba_ssm_scan",
    "numba": "numba_scan",
    "portable": "portable",
}
KERNELS = {"cuda": ("triton", "mamba-ssm"), "cpu": ("numba",)}  # fastest first
TOLERANCES = {torch.float32: 1e-4, torch.float16: 3e-3, torch.bfloat16: 2e-2}  # relative, in norm

_log = logging.getLogger(__name__)
_in_use: str | None = None


def backend_in_use() -> str | None:
    """The back end of this process's latest scan, or None if it has run none."""
    return _in_use


def backend_for(device: torch.device, dtype: torch.dtype) -> Backend:
    global _in_use
    _in_use = _choose(device, dtype) if device.type in KERNELS and dtype in TOLERANCES else "portable"
    return load(_in_use)


def load(name: str) -> Backend:
    return cast(Backend, importlib.import_module(f"{__package__}.{MODULES[name]}"))


@functools.cache
def _choose(device: torch.device, dtype: torch.dtype) -> str:
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("run the model once before capturing it: its first scan checks the kernels")
    wanted = os.environ.get(SETTING, "")
    if wanted and wanted not in MODULES:
        raise unknown(f"{SETTING} value", wanted, MODULES)
    if wanted == "portable":
        return wanted
    # A cell may use both devices, so a kernel that is asked for binds only its own.
    is_bound = wanted in KERNELS[device.type]
    for name in [wanted] if is_bound else KERNELS[device.type]:
        try:
            verify(load(name), device, dtype)
        except Exception as error:
            if exhausted_memory(error):
                raise  # says nothing about the kernel
            if is_bound:
                raise BadInput(f"{SETTING} asks for {name}, which fails on {device}: {error}") from error
            _log.warning("The selective scan cannot use %s on %s: %s", name, device, error)
        else:
            return name
    return "portable"


def verify(backend: Backend, device: torch.device, dtype: torch.dtype) -> None:
    """Raise unless the output and every gradient match the portable scan in float64."""
    height, width = 11, 13  # ragged in tokens and channels, and long enough to be cut into segments
    x, grad = random_operands(4, 2, height * width, 70, dtype, device)

    def results(backend: Backend, x: Operands) -> list[torch.Tensor]:
        y, states = backend.forward(x, height)
        return [y, *backend.backward(x, height, states, grad.to(y.dtype))]

    expected = results(load("portable"), Operands(*(operand.double() for operand in x)))
    names = ["output", *(f"gradient of {name}" for name in Operands._fields)]
    for name, ours, exact in zip(names, results(backend, x), expected, strict=True):
        error = float((ours - exact).norm() / exact.norm())
        if not error <= TOLERANCES[dtype]:  # NaN fails too
            raise ArithmeticError(f"its {name} is off by {error:.1e} of the portable scan's")
