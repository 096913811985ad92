"""Opens a sweep's MLflow experiment, making or mending it if need be."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.version import VERSION

from orchestrator.store.machine import cache_folder, machine_lock
from orchestrator.tracking.target import Target

TRAINING = {"mlflow.experimentKind": "custom_model_development"}


def open_experiment(target: Target) -> tuple[MlflowClient, str]:
    with machine_lock(target.uri):  # MLflow cannot create one database from two processes
        if not target.server:
            _prepare_database(target)
        client = MlflowClient(target.uri)
        experiment = client.get_experiment_by_name(target.experiment)
        if experiment is None:
            artifacts = None if target.server else (target.folder / "artifacts").as_uri()
            return client, client.create_experiment(target.experiment, artifacts, TRAINING)
        if experiment.lifecycle_stage == "deleted":  # it keeps its name reserved
            client.restore_experiment(experiment.experiment_id)
        return client, experiment.experiment_id


def all_runs(client: MlflowClient, experiment: str) -> Iterator[Run]:
    token = None
    while True:
        page = client.search_runs([experiment], order_by=["attributes.start_time"], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _prepare_database(target: Target) -> None:
    target.folder.mkdir(parents=True, exist_ok=True)
    artifacts = (target.folder / "artifacts").as_uri()
    if not target.database.exists():
        shutil.copyfile(_blank_database(), target.folder / "draft.db").replace(target.database)
    # MLflow keeps absolute addresses, which break when the store is moved.
    with closing(sqlite3.connect(target.database, timeout=60)) as database, database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE name = ? AND artifact_location != ?"
        for experiment, old in database.execute(query, (target.experiment, artifacts)).fetchall():
            moved = (old, artifacts, experiment)
            database.execute(
                "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?", moved
            )
            database.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", moved[1:]
            )


def _blank_database() -> Path:
    """Making one takes seconds, and leaves a broken file if it is interrupted. So each is a copy."""
    blank = cache_folder() / f"mlflow-{VERSION}.db"
    with machine_lock(str(blank)), TemporaryDirectory(dir=blank.parent) as folder:
        if not blank.exists():
            from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

            SqlAlchemyStore(f"sqlite:///{folder}/blank.db", "mlflow-artifacts:/").engine.dispose()
            Path(folder, "blank.db").replace(blank)
    return blank
