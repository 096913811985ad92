"""Serves an embedded mirror's UI on loopback."""

from __future__ import annotations

import os
import socket
import sys

from orchestrator.contract import BadInput
from orchestrator.store.machine import machine_lock
from orchestrator.tracking.target import PRIVATE, Target

HOST = "127.0.0.1"


def serve(target: Target, port: int) -> None:
    """This process becomes the server."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise BadInput(
            f"cannot listen on port {port} ({error.strerror}). Choose another with --port."
        ) from None
    with machine_lock(target.uri):
        if not target.database.exists():
            raise BadInput("the MLflow database is not there yet. Try again in a moment.")
    print(f"MLflow will be at http://{HOST}:{port} in a few seconds. Ctrl-C ends it.", flush=True)
    arguments = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    arguments += ["--backend-store-uri", target.uri, "--no-serve-artifacts"]
    arguments += ["--default-artifact-root", (target.folder / "artifacts").as_uri()]
    arguments += ["--uvicorn-opts", "--log-level warning"]
    os.execve(
        sys.executable, arguments, {**os.environ, **PRIVATE, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    )
