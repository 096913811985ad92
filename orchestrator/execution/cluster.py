"""Connects to a Ray cluster, or starts a private one."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from orchestrator.contract import BadInput

QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Despite its name, this makes 127.0.0.1 the node's address, and so the only one that Ray listens on.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
OBJECT_STORE_BYTES = 100 * 2**20  # only small messages pass through Ray


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A connection that the caller has already made is used, and left open."""
    if is_connected():
        yield
        return
    with mock.patch.dict(os.environ, QUIET if address else QUIET | LOOPBACK):
        import ray

        try:
            if address:
                _join(address)
            else:
                _start_private()
            yield
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    import ray

    if address.startswith(("ray://", "http://", "https://")):
        raise BadInput(
            f"--address takes `auto` or the head's host:port, on a machine of the cluster. From outside it, "
            f"use `ray job submit` or `ray submit` in place of {address}."
        )
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise BadInput(f"no Ray cluster answers at {address}: {error}") from None


def _start_private() -> None:
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    # The API server asks cloud metadata addresses where it is, whatever the settings, and we need
    # neither it nor the autoscaler's monitor. The constant is for a Ray that was imported before us.
    with (
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(Node, "start_monitor"),
        mock.patch.object(Node, "start_log_monitor"),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.dict(os.environ, {"PYTHONPATH": _python_path(), "RAY_enable_worker_prestart": "0"}),
    ):
        ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _python_path() -> str:
    """Cells change their working folder, so relative entries must be pinned."""
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.pathsep.join(str(Path(entry).resolve()) for entry in entries)
