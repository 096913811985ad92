"""Moves whole folders between this machine and a store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from hashlib import file_digest
from pathlib import Path
from typing import TypeVar

from orchestrator.contract import BadInput, fingerprint
from orchestrator.store.blobs import Blobs
from orchestrator.store.machine import cache_folder, machine_lock

T = TypeVar("T")
R = TypeVar("R")


def concurrently(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(action, items))


def files_beneath(folder: Path) -> dict[str, Path]:
    """Every file, hidden or not, of a folder that foldsweep or a cell has filled."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def checksum_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def upload_files(blobs: Blobs, prefix: str, files: Mapping[str, Path]) -> dict[str, int]:
    """Upload each file beneath `prefix`, and give their sizes."""
    concurrently(lambda name: blobs.upload(f"{prefix}/{name}", files[name]), files)
    return {name: path.stat().st_size for name, path in files.items()}


def local_copy(blobs: Blobs, prefix: str, names: Iterable[str]) -> Path:
    """A folder with the named files of `prefix`, which never change. Each is fetched once per machine."""
    if blobs.folder:
        return blobs.folder / prefix
    folder = cache_folder() / "copies" / fingerprint([blobs.place, prefix])
    folder.mkdir(parents=True, exist_ok=True)
    with machine_lock(str(folder)):
        _download(blobs, {f"{prefix}/{n}": folder / inside(n) for n in names if not (folder / n).exists()})
    return folder


def fetch(url: str) -> Path:
    """A local copy of a user's object or prefix. It is fetched again when any of it has changed."""
    from orchestrator.store.s3 import S3Blobs

    bucket, _, key = url.removeprefix("s3://").strip("/").partition("/")
    blobs = S3Blobs(f"s3://{bucket}")
    name = Path(key or bucket).name
    if versions := blobs.versions(key):
        wanted = {f"{key}/{part}".lstrip("/"): Path(name, inside(part)) for part in versions}
        stamp = fingerprint(versions)
    elif key and (version := blobs.version(key)):
        wanted, stamp = {key: inside(name)}, fingerprint(version)
    else:
        raise BadInput(f"there is nothing at {url}")
    folder = cache_folder() / "copies" / fingerprint([url, stamp])
    with machine_lock(str(folder)):
        _download(blobs, {k: folder / path for k, path in wanted.items() if not (folder / path).exists()})
    return folder / name


def inside(name: str, what: str = "stored") -> Path:
    path = Path(name)
    if path.is_absolute() or ".." in path.parts:
        raise BadInput(f"the {what} name '{name}' points outside its folder")
    return path


def _download(blobs: Blobs, targets: Mapping[str, Path]) -> None:
    # boto3 downloads under a temporary name, so a file that exists is whole.
    for key, found in zip(
        targets, concurrently(lambda k: blobs.download(k, targets[k]), targets), strict=True
    ):
        if not found:
            raise FileNotFoundError(f"{blobs.place}/{key} is missing")
