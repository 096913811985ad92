"""The user's files, as planning sees them: where they are and what they hold."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from orchestrator.contract import BadInput, fingerprint
from orchestrator.store.machine import cache_folder
from orchestrator.store.places import is_remote
from orchestrator.store.transfer import checksum_file, fetch

# A file edited within one tick of a coarse clock would keep its stamp, so fresh ones are not remembered.
SETTLED_NS = 2 * 10**9


class LocalFiles:
    """`contract.Files` for paths relative to `base`."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.cache = cache_folder()
        self._fetched: dict[str, Path] = {}

    def resolve(self, place: str) -> Path:
        return (self.base / Path(place.replace("\\", "/")).expanduser()).resolve()

    def locate(self, place: str) -> Path:
        if is_remote(place):
            if place not in self._fetched:
                self._fetched[place] = fetch(place)
            return self._fetched[place]
        path = self.resolve(place)
        if not path.exists():
            raise BadInput(f"there is no file or folder at {path}")
        return path

    def digests(self, paths: Sequence[Path]) -> list[str]:
        with (
            closing(sqlite3.connect(self.cache / "digests.db", timeout=60)) as known,
            _naming_unreadable_files(),
        ):
            known.execute("CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp, digest)")
            found: dict[Path, str] = {}
            stale: dict[Path, str | None] = {}
            for path in paths:
                status = path.stat()
                stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
                query = "SELECT digest FROM digests WHERE path = ? AND stamp = ?"
                if row := known.execute(query, (bytes(path), stamp)).fetchone():
                    found[path] = row[0]
                else:
                    stale[path] = stamp if time.time_ns() - status.st_ctime_ns > SETTLED_NS else None
            with ThreadPoolExecutor() as pool:
                found.update(zip(stale, pool.map(checksum_file, stale), strict=True))
            rows = [(bytes(path), stamp, found[path]) for path, stamp in stale.items() if stamp]
            with known:
                known.executemany("INSERT OR REPLACE INTO digests VALUES (?, ?, ?)", rows)
        return [found[path] for path in paths]

    def tree_digest(self, path: Path) -> str:
        """A hash of a file, or of a folder's names and contents. Hidden files do not count."""
        if path.is_file():
            return self.digests([path])[0]
        files = visible_files(path)
        return fingerprint(dict(zip(files, self.digests(list(files.values())), strict=True)))


def visible_files(path: Path, name: str = "") -> dict[str, Path]:
    """A file as `name`, or a folder's files as `name/...`, through linked folders too and without hidden ones."""

    def walk(path: Path, name: str, above: frozenset[Path]) -> Iterator[tuple[str, Path]]:
        if not path.is_dir():
            yield name, path
        elif (real := path.resolve()) not in above:  # a link may lead in a circle
            for entry in sorted(path.iterdir()):
                if not entry.name.startswith(".") and entry.name != "__pycache__":
                    yield from walk(entry, Path(name, entry.name).as_posix(), above | {real})

    with _naming_unreadable_files():
        return dict(walk(path, name, frozenset()))


@contextmanager
def _naming_unreadable_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None
