"""Stops an AWS cluster that has nothing left to do.

It is a process of its own, so that it acts just the same when a driver fails, is killed or never starts.
"""

from __future__ import annotations

import fcntl
import time
import traceback
from contextlib import suppress

from filelock import Timeout

from orchestrator.cloud.idle import FINISHED, idle_minutes, use_file
from orchestrator.store.machine import machine_lock

LOOK_SECONDS = 2
RETRY_SECONDS = 30


def watch(minutes: float) -> None:
    """Return once EC2 has accepted the request."""
    from orchestrator.cloud.ec2 import Ec2Cluster

    while True:
        time.sleep(LOOK_SECONDS)
        try:
            if _is_due(minutes):
                Ec2Cluster().stop()
                return
        except Exception:  # giving up would leave the meter running
            traceback.print_exc()
            time.sleep(RETRY_SECONDS)


def _is_due(minutes: float) -> bool:
    path = use_file()
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            path.touch()
            return False
    if path.read_text() != FINISHED and time.time() - path.stat().st_mtime < minutes * 60:
        return False
    if other_jobs_run():
        path.touch()
        return False
    return True


def other_jobs_run() -> bool:
    """Whether Ray has a live driver, which may be a script that has nothing to do with foldsweep."""
    from ray._private.services import canonicalize_bootstrap_address_or_die
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    with suppress(Exception):  # a Ray that does not answer runs nothing
        client = GcsClient(address=canonicalize_bootstrap_address_or_die("auto"))
        jobs = client.get_all_job_info(
            skip_submission_job_info_field=True, skip_is_running_tasks_field=True, timeout=30
        )
        return any(
            not job.is_dead and not job.config.ray_namespace.startswith("_ray_internal_")
            for job in jobs.values()
        )
    return False


if __name__ == "__main__":
    if limit := idle_minutes():
        with suppress(Timeout), machine_lock("warden").acquire(timeout=0):
            watch(limit)
