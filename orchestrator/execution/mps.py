"""NVIDIA's Multi-Process Service, which lets the kernels of several cells run on a GPU at once."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

CONTROL = "nvidia-cuda-mps-control"
# The shell holds our end of a pipe, so that the daemon is told to quit even if we are killed.
KEEPER = f'{CONTROL} -d || exit; read _; echo quit | {CONTROL}; rm -rf "$CUDA_MPS_PIPE_DIRECTORY"'
# A daemon can start where its server cannot, and then no client gets a context.
PROBE = """
import ctypes as c
cuda, context = c.CDLL("libcuda.so.1"), c.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
"""


class Mps:
    """A private daemon for one GPU. Cells join it through `environment`, which is empty without one."""

    def __init__(self, device_environment: Mapping[str, str]) -> None:
        self.environment: dict[str, str] = {}
        self._keeper: subprocess.Popen[bytes] | None = None
        if os.environ.get("FOLDSWEEP_MPS") == "0" or not shutil.which(CONTROL):
            return
        folder = tempfile.mkdtemp(prefix="mps-")
        settings = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        self._keeper = subprocess.Popen(
            ["sh", "-c", KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **device_environment, **settings},
            start_new_session=True,
        )
        deadline = time.monotonic() + 5
        while self._keeper.poll() is None and time.monotonic() < deadline:
            if Path(folder, "control").exists():
                if _serves({**os.environ, **device_environment, **settings}):
                    self.environment = settings
                break
            time.sleep(0.02)

    def close(self) -> None:
        if self._keeper:
            self._keeper.communicate(timeout=30)


def _serves(environment: Mapping[str, str]) -> bool:
    with suppress(subprocess.SubprocessError):
        subprocess.run(
            [sys.executable, "-I", "-c", PROBE], env=environment, capture_output=True, timeout=30, check=True
        )
        return True
    return False
