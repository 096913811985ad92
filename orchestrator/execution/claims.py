"""Opens an attempt in the store."""

from __future__ import annotations

import platform
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from uuid import uuid4

from orchestrator.execution.job import DeviceInfo, Job
from orchestrator.store.blobs import Blobs
from orchestrator.store.ledger import write_record
from orchestrator.store.records import AttemptId, Record

LIBRARIES = (
    "foldsweep",
    "torch",
    "numpy",
    "timm",
    "triton",
    "numba",
    "mamba-ssm",
    "segmentation-models-pytorch",
    "ray",
)


def claim_attempt(blobs: Blobs, job: Job, device: DeviceInfo) -> tuple[AttemptId, Record]:
    claim = {
        "time": time.time(),
        "token": uuid4().hex,
        "cell": job.cell.id,
        "identity": job.identity,
        "inputs": job.inputs,
        "driver": job.driver,
        "host": device.host,
        "device": device.label,
        "device_name": device.name,
        "code": job.code,
        "versions": _versions(),
    }
    attempts = (AttemptId(job.cell.id, job.generation, number) for number in count(job.first_number))
    return next(a for a in attempts if write_record(blobs, a.record("claim"), claim)), claim


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
