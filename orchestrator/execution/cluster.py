"""Connects to a Ray cluster, or starts a private one."""

from __future__ import annotations

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from orchestrator.contract import BadInput

QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Despite its name, this makes 127.0.0.1 the node's address, and so the only one that Ray listens on.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
OBJECT_STORE_BYTES = 100 * 2**20  # only small messages pass through Ray
# Ray calls an actor infeasible though it only waits its turn. A lost node we report ourselves, in one line.
FALSE_ALARMS = ("infeasible resource requests", "Raylet is terminated", "has been marked dead")


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def is_embedded(address: str | None) -> bool:
    """Whether `connected` would start a private Ray, whose workers are all on this machine."""
    return not (address or is_connected())


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A connection that the caller has already made is used, and left open."""
    if is_connected():
        yield
        return
    with mock.patch.dict(os.environ, QUIET if address else QUIET | LOOPBACK):
        import ray
        from ray._private import ray_constants

        try:
            # For a Ray that was imported before us. Under `uv run`, it would upload the current folder.
            with mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
                if address:
                    _join(address)
                else:
                    _start_private()
            with _without_false_alarms():
                yield
        finally:
            ray.shutdown()


def _without_false_alarms() -> AbstractContextManager[object]:
    from ray._private import worker

    show = worker.print_to_stdstream

    def show_the_rest(data: dict[str, Any], ignore_prefix: bool) -> None:
        if not any(alarm in line for alarm in FALSE_ALARMS for line in data["lines"]):
            show(data, ignore_prefix)

    return mock.patch.object(worker, "print_to_stdstream", show_the_rest)


def _join(address: str) -> None:
    import ray
    from ray.exceptions import AuthenticationError

    if address.startswith(("ray://", "http://", "https://")):
        raise BadInput(
            f"--address takes `auto` or the head's host:port, on a machine of the cluster. From outside it, "
            f"use `ray job submit` or `ray submit` in place of {address}."
        )
    host, _, port = address.rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and int(port) < 2**16):
        raise BadInput(f"--address takes `auto` or the head's host:port, not '{address}'")
    try:
        if host:  # Ray would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, AuthenticationError) as error:
        raise BadInput(f"cannot join a Ray cluster at {address}: {error}") from None


def _start_private() -> None:
    import ray
    from ray._private import ray_constants, utils
    from ray._private.node import Node

    # The API server asks cloud metadata addresses where it is, whatever the settings, and we need
    # neither it nor the autoscaler's monitor. The constant is for a Ray that was imported before us.
    with (
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(Node, "start_monitor"),
        mock.patch.object(Node, "start_log_monitor"),
        # As in a minimal install of Ray, the node's agent then serves no metrics and opens no port.
        mock.patch.object(utils, "get_dashboard_dependency_error", return_value=ImportError()),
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
