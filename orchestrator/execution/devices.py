"""Asks about this machine's devices without starting CUDA."""

from __future__ import annotations

import os
import platform
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.execution.job import DeviceInfo

SIMULATED_GPU = "FOLDSWEEP_SIMULATED_GPU_GB"  # for tests: GPUs declared to Ray are really the CPU


class Hardware:
    """The CPU, or the GPU with this index or UUID."""

    def __init__(self, gpu: str | None) -> None:
        self._handle: Any = None
        host = socket.gethostname()
        # CUDA numbers devices by speed and NVML by bus, unless told otherwise.
        self.environment = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": gpu or ""}
        if gpu is None:
            self.info = DeviceInfo(host, "cpu", _cpu_name(), "cpu")
        elif size := os.environ.get(SIMULATED_GPU):
            self.info = DeviceInfo(
                host, f"gpu{gpu}", f"simulated {size} GB GPU", "cpu", int(float(size) * 2**30)
            )
        else:
            import pynvml

            self.info = DeviceInfo(host, f"gpu{gpu}", "GPU", "cuda")
            with suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                find = (
                    pynvml.nvmlDeviceGetHandleByIndex if gpu.isdigit() else pynvml.nvmlDeviceGetHandleByUUID
                )
                handle = find(int(gpu) if gpu.isdigit() else gpu)
                name, total = pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetMemoryInfo(handle).total
                self.environment["CUDA_VISIBLE_DEVICES"] = pynvml.nvmlDeviceGetUUID(handle)
                self.info, self._handle = DeviceInfo(host, f"gpu{gpu}", name, "cuda", total), handle

    def used_memory(self) -> int:
        """Bytes of the GPU in use by anybody."""
        if self._handle is not None:
            import pynvml

            with suppress(pynvml.NVMLError):
                return int(pynvml.nvmlDeviceGetMemoryInfo(self._handle).used)
        return 0


def _cpu_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or "CPU"
