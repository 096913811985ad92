"""The Ray actor that owns one device. It only puts a `DeviceRunner` within the driver's reach."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray._common.utils import get_system_memory
from ray._private.utils import get_used_memory

from orchestrator.contract import StoreError
from orchestrator.execution.job import DeviceInfo, Job, News
from orchestrator.execution.notice import on_spot_notice
from orchestrator.execution.runner import DeviceRunner
from orchestrator.execution.watch import MEMORY_LIMIT
from orchestrator.store.places import open_blobs


@dataclass(frozen=True)
class Greeting:
    device: DeviceInfo
    node: str
    free_host_memory: int
    foreign_memory: int
    store_problem: str | None


def _memory_share() -> float:
    """As Ray reckons it, which heeds a container's limit."""
    return float(get_used_memory() / get_system_memory())


class DeviceActor:
    def __init__(self, preload: Sequence[str], on_gpu: bool) -> None:
        gpu = os.environ["CUDA_VISIBLE_DEVICES"] if on_gpu else None
        self._runner = DeviceRunner(gpu, preload, _memory_share)
        on_spot_notice(self._runner.drain)

    def greet(self, store: str, key: str) -> Greeting:
        """`key` is one that the driver has written, and so a test that we see the same store."""
        try:
            problem = None if open_blobs(store).get(key) is not None else f"it cannot see the store {store}"
        except StoreError as error:
            problem = str(error) if _is_refusal(error) else None
        free = int(get_system_memory() * (MEMORY_LIMIT - _memory_share()))
        node, foreign = ray.get_runtime_context().get_node_id(), self._runner.poll(0).foreign_memory
        return Greeting(self._runner.info, node, max(free, 2**28), foreign, problem)

    def start(self, job: Job) -> None:
        self._runner.start(job)

    def stop(self, cell: str, seconds: float) -> None:
        self._runner.stop(cell, seconds)

    def drain(self, seconds: float) -> None:
        self._runner.drain(seconds)

    def poll(self, seconds: float) -> News:
        return self._runner.poll(seconds)


def _is_refusal(error: StoreError) -> bool:
    """Rights will not mend themselves, as an outage may."""
    return any(
        sign in str(error)
        for sign in (
            "AccessDenied",
            "credentials",
            "InvalidAccessKeyId",
            "NoSuchBucket",
            "Permission",
            "Signature",
        )
    )
