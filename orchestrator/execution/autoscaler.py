"""What Ray's autoscaler has made of the demand. It does not tell which kinds of node it may start."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Any

import ray
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]

ANSWER_SECONDS = 30  # it looks every 5 s


def is_reporting() -> bool:
    """False where there is no autoscaler, one of version 1, or one that has only just started."""
    return bool(_status().autoscaling_state.last_seen_cluster_resource_state_version)


def finds_gpus_infeasible() -> bool:
    """Its answer to a request for a GPU that has just been made."""
    if not within(ANSWER_SECONDS, lambda: _gpu_is_pending() or "GPU" in ray.cluster_resources()):
        return False
    asked = _status().cluster_resource_state.cluster_resource_state_version
    within(
        ANSWER_SECONDS, lambda: _status().autoscaling_state.last_seen_cluster_resource_state_version >= asked
    )
    return _any_for_a_gpu(_status().autoscaling_state.infeasible_resource_requests)


def within(seconds: float, condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.25)
    return True


def _gpu_is_pending() -> bool:
    return _any_for_a_gpu(each.request for each in _status().cluster_resource_state.pending_resource_requests)


def _any_for_a_gpu(requests: Iterable[Any]) -> bool:
    return any("GPU" in request.resources_bundle for request in requests)


def _status() -> Any:
    worker: Any = ray._private.worker.global_worker
    return GetClusterStatusReply.FromString(worker.gcs_client.get_cluster_status(timeout_s=ANSWER_SECONDS))
