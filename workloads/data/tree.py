"""The files beneath a folder, without the clutter that operating systems add, by names in one case."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from orchestrator.contract import BadInput

MAX_FILES = 1_000_000
PICTURE_SUFFIXES = {
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


def fold(name: str) -> str:
    """A name as it is compared: letter case and macOS's way of storing accents do not count."""
    return unicodedata.normalize("NFC", name).casefold()


def words(name: str) -> list[str]:
    """'ManualMask_2' gives manual, mask, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"\d+|[^\W\d_]+", fold(spaced))


def squeeze(name: str) -> str:
    """'Ground Truth' and 'ground_truth' give groundtruth."""
    return "".join(words(name))


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    pieces = re.split(r"([0-9]+)", fold(name))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def stem(path: Path) -> str:
    """The file's name without its extension, as valid text."""
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="backslashreplace")).strip()


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


@dataclass(eq=False)
class Folder:
    path: Path
    parts: tuple[str, ...]  # from the folder that the user named, that one included
    files: list[Path] = field(default_factory=list)
    folders: list[Folder] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @cached_property
    def pictures(self) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in PICTURE_SUFFIXES]

    @cached_property
    def all_pictures(self) -> list[Path]:
        return [path for folder in self.walk() for path in folder.pictures]

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def child(self, *names: str) -> Folder | None:
        """The subfolder with the first of these squeezed names that there is."""
        by_name = {squeeze(folder.name): folder for folder in self.folders}
        return next((by_name[name] for name in names if name in by_name), None)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """Here and beneath."""
        return [path for folder in self.walk() for path in folder.files if path.suffix.lower() in suffixes]

    def named(self, name: str) -> list[Path]:
        """Here and beneath."""
        return [path for folder in self.walk() for path in folder.files if path.name.lower() == name]

    def mentions(self, text: str) -> bool:
        return any(text in squeeze(part) for part in self.parts)


def scan(root: Path) -> Folder:
    count = 0

    def visit(path: Path, parts: tuple[str, ...], above: frozenset[str]) -> Folder:
        nonlocal count
        folder = Folder(path, parts)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            raise BadInput(f"cannot list {path}: {error.strerror}") from None
        count += len(entries)
        if count > MAX_FILES:
            raise BadInput(f"{root} holds over {MAX_FILES:,} files; give a folder closer to the dataset")
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if not entry.is_dir():
                folder.files.append(path / entry.name)
            elif (real := os.path.realpath(entry)) not in above:  # a link may lead in a circle
                folder.folders.append(visit(path / entry.name, (*parts, entry.name), above | {real}))
        return folder

    root = Path(os.path.normpath(root.absolute()))
    return visit(root, (root.name,), frozenset({os.path.realpath(root)}))


def relative_ids(paths: Iterable[Path]) -> list[str]:
    """Each file's place beneath the folder that they share."""
    paths = list(paths)
    shared = len(Path(os.path.commonpath({path.parent for path in paths})).parts) if paths else 0
    return [sample_id(path.parent.parts[shared:], path) for path in paths]


def sample_id(folders: Iterable[str], image: Path) -> str:
    return "/".join([*(fold(stem(Path(f"{name}.folder"))) for name in folders), stem(image)])
