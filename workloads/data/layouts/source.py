"""What a layout is given to read, and the steps that several layouts share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.aggregate import wording
from orchestrator.contract import BadInput, Files
from workloads.data.options import Options
from workloads.data.samples import Finding, Listing
from workloads.data.tree import Folder, fold, squeeze, stem

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "tr", "trainset", "trainingset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "valset", "validationset"], "val"),
    **dict.fromkeys(["test", "testing", "ts", "testset"], "test"),
}


@dataclass(frozen=True)
class Source:
    name: str  # the built-in name, or empty
    path: Path  # a folder, or a manifest
    tree: Folder
    options: Options
    files: Files

    def lacks(self, expected: str) -> BadInput:
        found = [f"{folder.path} ({len(folder.pictures)})" for folder in self.tree.walk() if folder.pictures]
        seen = f"Pictures are in {wording.listing(found, 6)}." if found else "It holds no pictures."
        return BadInput(f"found no {expected} in {self.path}. {seen}")

    def without_copies(self, folders: Iterable[Folder], listing: Listing) -> list[Folder]:
        """Downloads often hold a second copy of themselves. The shallowest one stays."""
        by_names = defaultdict(list)
        for folder in sorted(folders, key=lambda folder: len(folder.parts)):
            by_names[tuple(sorted(fold(path.name) for path in folder.all_pictures))].append(folder)
        suspects = [folder for alike in by_names.values() if len(alike) > 1 for folder in alike]
        paths = [path for folder in suspects for path in folder.all_pictures]
        digests = dict(zip(paths, self.files.digests(paths), strict=True))
        kept: list[Folder] = []
        for alike in by_names.values():
            first: dict[tuple[str, ...], Folder] = {}
            for folder in alike:
                content = sorted(digests.get(path, "") for path in folder.all_pictures)
                if first.setdefault(tuple(content), folder) is not folder:
                    listing.skip(folder.all_pictures, "a second copy of the same files")
            kept += first.values()
        return kept

    def only(self, folders: Sequence[Folder], expected: str, listing: Listing) -> Folder:
        """The one copy of a dataset among `folders`."""
        distinct = self.without_copies(folders, listing)
        if not distinct:
            raise self.lacks(expected)
        if len(distinct) > 1:
            places = ", ".join(str(folder.path) for folder in distinct)
            raise BadInput(f"{self.path} holds several different datasets; give one of: {places}")
        return distinct[0]


def by_stem(
    paths: Iterable[Path], listing: Listing, key: Callable[[Path], str] = lambda path: fold(stem(path))
) -> dict[str, Path]:
    """Files by name without extension. Two of one name cannot be told apart, which is a problem."""
    found: dict[str, Path] = {}
    for path in paths:
        if (first := found.setdefault(key(path), path)) != path:
            listing.problems.append(Finding(path, "two files have one name; remove one", f"also {first}"))
    return found


def split_of(folders: Iterable[str]) -> str:
    """The part that the innermost of these folders names, if any does."""
    named = [SPLIT_NAMES[squeeze(name)] for name in folders if squeeze(name) in SPLIT_NAMES]
    return named[-1] if named else ""


def preferring(text: str, folders: list[Folder]) -> list[Folder]:
    """Among several datasets in the user's folder, those whose way there mentions `text`, if any does."""
    return [one for one in folders if any(text in squeeze(part) for part in one.parts[1:])] or folders
