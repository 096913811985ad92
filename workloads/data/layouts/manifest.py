"""A CSV file with a row per mask: `image`, `mask`, and optionally `class`, `group` and `split`."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Set
from functools import cache
from pathlib import Path

from orchestrator.contract import BadInput, unknown
from workloads.data.layouts.labelling import is_normal
from workloads.data.layouts.source import SPLIT_NAMES, Source
from workloads.data.layouts.table import Table, read_table
from workloads.data.options import label_key
from workloads.data.samples import Finding, Listing, Mask, Sample
from workloads.data.tree import fold, relative_ids, squeeze

SUFFIXES = (".csv", ".tsv")
_ENDINGS = ("", "s", "path", "file", "name", "filename", "filepath")
_IMAGE = {name + ending for name in ("image", "img") for ending in _ENDINGS}
_MASK = {"mask" + ending for ending in _ENDINGS}
_CLASS = {"class", "classname"}
_GROUP = {
    name + ending for name in ("group", "patient", "subject", "case") for ending in ("", "id", "no", "number")
}


def looks_like(source: Source) -> bool:
    return bool(_tables(source))


def read(source: Source) -> Listing:
    tables = _tables(source)
    if not tables:
        raise BadInput(
            f"found no CSV with `image` and `mask` columns in {source.path} (save it as CSV UTF-8)"
        )
    if len(tables) > 1:
        raise BadInput(f"there are several manifests; give the path of one: {', '.join(map(str, tables))}")
    [(path, table)] = tables.items()
    if not table.rows:
        raise BadInput(f"{path} has a header but no rows")
    image, mask, label, split = (_column(path, table, names) for names in (_IMAGE, _MASK, _CLASS, {"split"}))
    group = _group_column(path, table, source)
    listing, finder = Listing(), _Finder(path.absolute().parent)
    masks: dict[Path, dict[Mask, None]] = defaultdict(dict)
    groups: dict[Path, set[str]] = defaultdict(set)
    splits: dict[Path, set[str]] = defaultdict(set)
    normal: set[Path] = set()

    def wrong(line: int, reason: str, value: str = "") -> None:
        listing.problems.append(Finding(path, reason, f"line {line}: {value}".removesuffix(": ")))

    for line, row in table.rows:
        if re.search("[\udc80-\udcff]", "".join(row.get(name, "") for name in (image, mask, label, group))):
            raise BadInput(f"{path}, line {line}, is not UTF-8 text; save it as CSV UTF-8")
        found = {name: finder.find(row[name]) for name in (image, mask) if row[name]}
        for name in (name for name, file in found.items() if file is None):
            wrong(line, f"missing {'image' if name == image else 'mask'} file", row[name])
        healthy = bool(label) and is_normal(row[label])
        for name in filter(None, (image, group, label if row[mask] else "")):
            if not row[name]:
                wrong(line, f"the {name} column is empty")
        if (
            split
            and row[split]
            and squeeze(row[split]) not in SPLIT_NAMES
            and source.options.split != "random"
        ):
            wrong(
                line, "the split must be train, val or test; `split: random` ignores the column", row[split]
            )
        picture, outline = found.get(image), found.get(mask)
        if picture is None or (row[mask] and outline is None):
            continue
        masks[picture] |= {Mask(outline, row[label] if label else ""): None} if outline else {}
        normal |= {picture} if healthy else set()
        groups[picture] |= {label_key(row[group])} if group else set()
        splits[picture] |= {SPLIT_NAMES.get(squeeze(row[split]), "")} if split else set()
    for picture, name in zip(masks, relative_ids(masks), strict=True):
        if len(splits[picture]) > 1 and source.options.split != "random":
            listing.problems.append(Finding(picture, "its rows give it different splits"))
        part = min(splits[picture], default="")
        sample = Sample(
            name, picture, tuple(masks[picture]), groups=tuple(sorted(groups[picture])), split=part
        )
        if sample.masks or picture in normal:
            listing.samples.append(sample)
        else:
            listing.add_unlabelled(sample, source.options)
    return listing


def _tables(source: Source) -> dict[Path, Table]:
    paths = [source.path] if source.path.is_file() else source.tree.with_suffix(*SUFFIXES)
    return {path: table for path in paths if (table := read_table(path, _IMAGE, _MASK))}


def _column(path: Path, table: Table, names: Set[str], advice: str = "keep one") -> str:
    found = [column for column in table.columns if column in names]
    if len(found) > 1:
        raise BadInput(f"{path} has columns that mean the same, {' and '.join(found)}; {advice}")
    return found[0] if found else ""


def _group_column(path: Path, table: Table, source: Source) -> str:
    options = source.options
    if options.groups == "column":
        if not (column := _column(path, table, {squeeze(options.group_key)})):
            raise unknown(f"column of {path.name}", options.group_key, filter(None, table.columns))
        return column
    if options.groups in ("auto", "declared"):
        return _column(path, table, _GROUP, "choose one with `groups: COLUMN`")
    return ""


class _Finder:
    """Finds a file as Windows would: with either slash, in any letter case."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.entries = cache(_entries)

    def find(self, written: str) -> Path | None:
        wanted = Path(os.path.normpath(self.base / written.replace("\\", "/")))
        found = Path(wanted.anchor)
        for part in wanted.parts[1:]:
            alike = self.entries(found).get(fold(part), [part])
            found /= alike[0] if len(alike) == 1 else part
        return found if os.path.isfile(found) else None  # noqa: PTH113 (never raises, whatever the cell holds)


def _entries(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    if os.path.isdir(folder) and os.access(folder, os.R_OK):  # noqa: PTH112
        for entry in folder.iterdir():
            names[fold(entry.name)].append(entry.name)
    return names
