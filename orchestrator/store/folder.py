"""A store in a folder, local or shared."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from orchestrator.contract import StoreError

DRAFT = ".foldsweep-draft"


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self.place = str(root)
        self.folder: Path | None = root
        self.scratch = root / "scratch"
        self._root = root

    def get(self, key: str) -> bytes | None:
        with self._failures(), suppress(FileNotFoundError):
            return (self._root / key).read_bytes()
        return None

    def put(self, key: str, data: bytes) -> None:
        with self._draft(key) as (draft, target):
            draft.write_bytes(data)
            _flush(draft).replace(target)

    def create(self, key: str, data: bytes) -> bool:
        with self._draft(key) as (draft, target):
            draft.write_bytes(data)
            try:
                target.hardlink_to(_flush(draft))  # unlike a rename, fails if the key exists
            except FileExistsError:
                return target.read_bytes() == data
        return True

    def upload(self, key: str, source: Path) -> None:
        with self._draft(key) as (draft, target):
            # A file with other names, such as one in a download cache, could still change under us.
            if (
                source.is_relative_to(self.scratch)
                and not source.is_symlink()
                and source.stat().st_nlink == 1
            ):
                draft.hardlink_to(source)
            else:
                shutil.copyfile(source, draft)
            _flush(draft).replace(target)

    def download(self, key: str, target: Path) -> bool:
        with self._failures():
            if not (self._root / key).is_file():
                return False
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._root / key, target)
        return True

    def keys(self, prefix: str) -> dict[str, int]:
        with self._failures():
            return dict(_walk(str(self._root / prefix), ""))

    def delete(self, keys: Iterable[str]) -> None:
        with self._failures():
            for key in keys:
                (self._root / key).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the drafts of killed writers, and empty folders. Only for when nobody is writing."""
        with self._failures():
            for top in ("cells", "inputs", "records"):
                for parent, _, names in os.walk(self._root / top, topdown=False):
                    for name in (name for name in names if name.endswith(DRAFT)):
                        Path(parent, name).unlink()
                    with suppress(OSError):
                        Path(parent).rmdir()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"the store {self.place} failed: {error}") from error

    @contextmanager
    def _draft(self, key: str) -> Iterator[tuple[Path, Path]]:
        target = self._root / key
        draft = target.with_name(f"{uuid4().hex}{DRAFT}")
        with self._failures():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft, target
            finally:
                draft.unlink(missing_ok=True)


def _flush(path: Path) -> Path:
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return path


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, int]]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/")
            elif not entry.name.endswith(DRAFT):
                with suppress(FileNotFoundError):
                    yield prefix + entry.name, entry.stat().st_size
