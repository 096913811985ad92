"""Unpacks a downloaded archive into the cache, once."""

from __future__ import annotations

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from filelock import FileLock

from orchestrator.contract import BadInput, Files
from workloads.data.tree import MAX_FILES, is_clutter

SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".xz", ".bz2", ".rar", ".7z")
MAX_BYTES = 100 * 2**30
MAX_EXPANSION = 200  # times the archive's own size, once past FREE_BYTES
FREE_BYTES = 2**30
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, files: Files) -> Path:
    """The folder with the archive's content. It bears the archive's name, which may be the dataset's."""
    if archive.suffix.lower() in (".rar", ".7z"):
        raise BadInput(f"{archive}: only zip and tar archives are read; unpack it and give the folder")
    home = files.cache / "archives" / files.digests([archive])[0]
    folder, unfinished = home / "whole" / (archive.name.partition(".")[0] or "archive"), home / "unfinished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            try:
                _extract(archive, unfinished)
                unfinished.rename(folder)
            except _DAMAGE as error:
                raise BadInput(f"cannot unpack {archive}; is the download whole? ({error})") from None
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def _extract(archive: Path, folder: Path) -> None:
    limit = min(MAX_BYTES, max(FREE_BYTES, MAX_EXPANSION * archive.stat().st_size))
    room = shutil.disk_usage(folder).free

    def checked(members: Iterator[_Member]) -> Iterator[_Member]:
        total = 0
        for count, member in enumerate(members, 1):
            total += member.size
            place = PureWindowsPath(member.name)  # reads both kinds of slash, and drives
            if (
                place.anchor
                or ".." in place.parts
                or any(PureWindowsPath(part).drive for part in place.parts)
            ):
                raise BadInput(f"{archive} is refused: '{member.name}' would land outside its folder")
            if total > limit or count > MAX_FILES:
                raise BadInput(
                    f"{archive} is refused: it unpacks to over the limit of {limit / 2**30:.1f} GiB or "
                    f"{MAX_FILES:,} files. If you trust it, unpack it and give the folder"
                )
            if total > room:
                raise BadInput(f"there is no room to unpack {archive} in {folder}; set FOLDSWEEP_CACHE")
            yield member

    if zipfile.is_zipfile(archive) or archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            entries = [entry for entry in zipped.infolist() if not entry.filename.endswith(("/", "\\"))]
            members = (
                _Member(entry.filename, entry.file_size, partial(zipped.open, entry)) for entry in entries
            )
            for member in list(checked(members)):
                _write(archive, member, folder)
    else:
        with tarfile.open(archive) as tarred:  # a compressed tar can only be checked as it is read
            plain = (entry for entry in tarred if entry.isfile() or entry.islnk())
            members = (
                _Member(entry.name, _size(tarred, entry), partial(tarred.extractfile, entry))
                for entry in plain
            )
            for member in checked(members):
                _write(archive, member, folder)


def _size(tarred: tarfile.TarFile, entry: tarfile.TarInfo) -> int:
    """A hard link is written as a copy of the member that it names."""
    if not entry.islnk():
        return entry.size
    earlier = (other for other in tarred if other.name == entry.linkname and other.isfile())
    if (original := next(earlier, None)) is None:
        raise tarfile.TarError(f"'{entry.name}' links to a file that it does not hold")
    return original.size


def _write(archive: Path, member: _Member, folder: Path) -> None:
    parts = PureWindowsPath(member.name).parts
    if any(map(is_clutter, parts)) or (source := member.open()) is None:
        return
    target = folder.joinpath(*parts)
    if target.exists():
        raise BadInput(f"{archive} holds '{member.name}' twice")
    target.parent.mkdir(parents=True, exist_ok=True)
    with source, target.open("wb") as file:
        shutil.copyfileobj(source, file)
