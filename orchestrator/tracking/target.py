"""Where a sweep's MLflow mirror is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.contract import fingerprint
from orchestrator.store.machine import cache_folder
from orchestrator.store.places import is_remote

# No telemetry or catalogue download; and a server that is down must fail in seconds, not minutes.
PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1", "MLFLOW_MODEL_CATALOG_URI": ""}
IMPATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}


@dataclass(frozen=True)
class Target:
    experiment: str
    store: str
    server: str | None = None  # None: embedded

    @property
    def folder(self) -> Path:
        """Of the embedded database. SQLite cannot live in a bucket, so there each machine has its own."""
        return (
            cache_folder() / "mlflow" / fingerprint(self.store)
            if is_remote(self.store)
            else Path(self.store, "mlflow")
        )

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.server or f"sqlite:///{self.database}"


def without_credentials(text: str) -> str:
    return re.sub(r"://[^/@\s]+@", "://", text)
