"""Checkpoints in the store: a state file, then a small manifest that commits it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from orchestrator.contract import Point
from orchestrator.store.blobs import Blobs, encode, get_json
from orchestrator.store.records import AttemptId, generation_folder
from orchestrator.store.transfer import checksum_file

KEPT = 2
_KEY = re.compile(r"a(\d+)/checkpoints/(?:(\d+)\.json|.+)")


@dataclass(frozen=True)
class Checkpoint:
    folder: str
    number: int
    checksum: str
    points: list[Point]
    artifacts: dict[str, str]  # the checksum of each file, which is also its name in the store

    @property
    def attempt(self) -> int:
        return int(self.folder.split("/")[-2].removeprefix("a"))

    @property
    def manifest_key(self) -> str:
        return f"{self.folder}/{self.number}.json"

    @property
    def state_key(self) -> str:
        return f"{self.folder}/{self.number}.pt"

    def artifact_key(self, name: str) -> str:
        return f"{self.folder}/{self.artifacts[name]}"

    def keys(self) -> set[str]:
        return {self.manifest_key, self.state_key, *map(self.artifact_key, self.artifacts)}


def write_checkpoint(
    blobs: Blobs,
    attempt: AttemptId,
    number: int,
    state: bytes,
    points: Sequence[Point],
    artifacts: Mapping[str, str],
    new_files: Mapping[str, Path],
) -> Checkpoint:
    """`new_files` holds, by checksum, the artifacts that this attempt has not stored yet."""
    folder = f"{attempt.folder}/checkpoints"
    checkpoint = Checkpoint(folder, number, sha256(state).hexdigest(), list(points), dict(artifacts))
    blobs.put(checkpoint.state_key, state)
    for checksum, path in new_files.items():
        blobs.upload(f"{folder}/{checksum}", path)
    blobs.put(checkpoint.manifest_key, encode(asdict(checkpoint)))
    return checkpoint


def committed_checkpoints(blobs: Blobs, cell: str, generation: int) -> Iterator[Checkpoint]:
    """Newest first. A later attempt's come before an earlier one's, whenever they were written."""
    found = _checkpoint_keys(blobs, cell, generation)
    manifests = sorted(((int(m[1]), int(m[2]), key) for key, m in found.items() if m[2]), reverse=True)
    for *_, key in manifests:
        if fields := get_json(blobs, key):
            yield Checkpoint(**{**fields, "points": [Point(**point) for point in fields["points"]]})


def read_checkpoint(blobs: Blobs, checkpoint: Checkpoint, artifacts: Path) -> bytes | None:
    """The state, with its artifacts put in a folder. None if any part is missing or damaged."""
    state = blobs.get(checkpoint.state_key)
    if state is None or sha256(state).hexdigest() != checkpoint.checksum:
        return None
    for name, checksum in checkpoint.artifacts.items():
        target = artifacts / name
        if not blobs.download(checkpoint.artifact_key(name), target) or checksum_file(target) != checksum:
            return None
    return state


def drop_checkpoints(blobs: Blobs, attempt: AttemptId, keep: Sequence[Checkpoint] = ()) -> None:
    """Delete what this attempt and earlier ones saved, apart from `keep`."""
    kept = {key for checkpoint in keep for key in checkpoint.keys()}  # noqa: SIM118
    found = _checkpoint_keys(blobs, attempt.cell, attempt.generation)
    blobs.delete([key for key, match in found.items() if int(match[1]) <= attempt.number and key not in kept])


def _checkpoint_keys(blobs: Blobs, cell: str, generation: int) -> dict[str, re.Match[str]]:
    prefix = generation_folder(cell, generation)
    return {f"{prefix}/{name}": match for name in blobs.keys(prefix) if (match := _KEY.fullmatch(name))}
