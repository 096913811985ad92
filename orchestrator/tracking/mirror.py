"""Brings a cell's MLflow run into line with the store. Any step may be repeated or cut short."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities import Metric, Param, Run, RunTag

from orchestrator.contract import Point
from orchestrator.store.places import open_blobs
from orchestrator.store.view import StoredCell
from orchestrator.tracking.entries import Entry
from orchestrator.tracking.experiment import all_runs, open_experiment
from orchestrator.tracking.target import Target

CELL, STAMP, GENERATION, REPORT = (f"foldsweep.{name}" for name in ("cell", "stamp", "generation", "report"))
STATUS = {
    "done": "FINISHED",
    "failed": "FAILED",
    "running": "RUNNING",
    "pending": "KILLED",
    "blocked": "KILLED",
}
ARTIFACT_BYTES = 5 * 2**20  # larger files stay in the store alone, and a tag gives their address
MOST_ARTIFACTS = 50


@dataclass
class Known:
    id: str
    generation: str
    stamp: str = ""
    status: str = "RUNNING"
    params: set[str] = field(default_factory=set)
    unread: list[str] = field(default_factory=list)  # curves whose points are not yet counted in `sent`
    sent: Counter[tuple[str, int]] = field(default_factory=Counter)

    @staticmethod
    def of(run: Run) -> Known:
        data, tags = run.data, run.data.tags
        known = Known(run.info.run_id, tags.get(GENERATION, ""), tags.get(STAMP, ""), run.info.status)
        known.params, known.unread = set(data.params), list(data.metrics)
        return known


class Mirror:
    def __init__(self, target: Target) -> None:
        self._blobs = open_blobs(target.store)
        self._client, self._experiment = open_experiment(target)
        self._runs: dict[str, Known] = {}
        for run in list(all_runs(self._client, self._experiment)):
            name = run.data.tags.get(CELL) or (REPORT if REPORT in run.data.tags else None)
            if name in self._runs:
                self._client.delete_run(run.info.run_id)  # a creation that was thought to have failed
            elif name:
                self._runs[name] = Known.of(run)

    def sync(self, entry: Entry) -> None:
        run, status = self._run(entry), STATUS[entry.state]
        if (run.stamp, run.status) == (entry.stamp, status) and entry.state != "running":
            return
        stored = entry.stored(self._blobs)
        if entry.state != "running":
            self._send_artifacts(run, stored)
        curves = stored.curves()
        params = [Param(name, value) for name, value in _params(entry).items() if name not in run.params]
        metrics = [*self._unsent(run, curves), *self._unsent(run, _finals(entry, curves))]
        tags = [RunTag(name, value[:5000]) for name, value in _tags(entry, stored).items()]
        self._client.log_batch(run.id, metrics, params, tags)
        run.params.update(param.key for param in params)
        self._client.set_tag(run.id, STAMP, entry.stamp)  # last, so that it vouches for all the above
        if status != run.status:
            ended = _milliseconds(entry.result["time"] if entry.result else time.time())
            self._client.set_terminated(run.id, status, ended)
        run.stamp, run.status = entry.stamp, status

    def sync_report(self, folder: Path, stamp: str) -> None:
        if (old := self._runs.get(REPORT)) and old.stamp == stamp:
            return
        run = (
            old.id
            if old
            else self._client.create_run(self._experiment, None, {REPORT: "true"}, "report").info.run_id
        )
        self._client.log_artifacts(run, str(folder))
        self._client.set_terminated(run)
        self._client.set_tag(run, STAMP, stamp)
        self._runs[REPORT] = Known(run, "", stamp)

    def _run(self, entry: Entry) -> Known:
        cell, generation = entry.cell, str(entry.generation)
        if (run := self._runs.get(cell.id)) and run.generation == generation:
            return run
        if run:
            self._client.delete_run(run.id)  # MLflow cannot take points back
        tags = {CELL: cell.id, GENERATION: generation}
        created = self._client.create_run(
            self._experiment, _milliseconds(entry.claim["time"]), tags, cell.name[:250]
        )
        self._runs[cell.id] = run = Known(created.info.run_id, generation)
        return run

    def _unsent(self, run: Known, points: Sequence[Point]) -> Iterator[Metric]:
        """By name and step, not by time: a step that is trained again after a lost checkpoint is not new."""
        while run.unread:
            run.sent.update(
                (m.key, m.step) for m in self._client.get_metric_history(run.id, run.unread.pop())
            )
        seen: Counter[tuple[str, int]] = Counter()
        for point in points:
            for name, value in point.metrics.items():
                key = _key(name), point.step
                seen[key] += 1
                if seen[key] > run.sent[key]:
                    run.sent[key] += 1
                    yield Metric(key[0], value, _milliseconds(point.time), point.step)

    def _send_artifacts(self, run: Known, stored: StoredCell) -> None:
        small = [name for name, size in stored.artifact_sizes().items() if size <= ARTIFACT_BYTES]
        log = stored.log(stored.attempt.number)
        with tempfile.TemporaryDirectory() as folder:
            for name in small[:MOST_ARTIFACTS]:
                if source := stored.artifact(name):
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, Path(folder, name))
            if log:
                Path(folder, "foldsweep-log.txt").write_text(log, encoding="utf-8")
            if small or log:
                self._client.log_artifacts(run.id, folder)


def _finals(entry: Entry, curves: Sequence[Point]) -> list[Point]:
    """MLflow shows a curve's last value, so a final metric that shares a curve's name gets its own."""
    taken = {name for point in curves for name in point.metrics}
    finals = {f"final_{name}" if name in taken else name: value for name, value in entry.metrics.items()}
    return [Point(0, entry.result["time"], finals)] if entry.result else []


def _params(entry: Entry) -> dict[str, str]:
    cell = entry.cell
    own = {
        name: getattr(cell, name)
        for name in ("workload", "kind", "model", "dataset", "eval_dataset", "fold", "seed")
    }
    given = {f"params.{name}" if name in own else name: value for name, value in cell.params.items()}
    return {_key(name): _text(value) for name, value in {**own, **given}.items()}


def _tags(entry: Entry, stored: StoredCell) -> dict[str, str]:
    cell, claim = entry.cell, entry.claim
    address = f"{stored.blobs.place}/{stored.attempt.folder}/artifacts"
    large = {
        f"address.{name}": f"{address}/{name}"
        for name, size in list(stored.artifact_sizes().items())[:MOST_ARTIFACTS]
        if size > ARTIFACT_BYTES or name.startswith("weights")
    }
    facts = {
        **(entry.result["notes"] if entry.result else {}),
        **large,
        **{name: claim.get(name, "") for name in ("host", "device_name", "code")},
        "state": entry.state,
        "error": entry.error or "",
        "attempts": entry.attempts,
        "family": cell.family,
        "variant": cell.variant,
    }
    return {"mlflow.runName": cell.name[:250]} | {
        _key(f"foldsweep.{name}"): _text(v) for name, v in facts.items()
    }


def _key(name: str) -> str:
    """One invalid key would lose its whole batch."""
    parts = (re.sub(r"^\.+", "_", part) for part in re.sub(r"[^\w\-./ ]", "_", name[:250]).split("/"))
    return "/".join(filter(None, parts)) or "_"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
