"""The Montgomery and Shenzhen chest X-rays, under the library's own file names or renumbered."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from workloads.data.layouts import pairs
from workloads.data.layouts.pair_folders import holds_masks
from workloads.data.layouts.source import Source, preferring
from workloads.data.layouts.table import read_table
from workloads.data.samples import Finding, Listing, Mask, Sample
from workloads.data.tree import Folder, fold, squeeze, stem

# The last digit is the diagnosis, not the number of a mask.
_NAME = re.compile(r"(?P<image>(?P<case>(?P<cohort>chn|mcu)cxr_\d+)_(?P<diagnosis>[01]))(?P<mask>_mask)?")
_SIDES = {"leftmask": "left", "rightmask": "right"}


def looks_like(source: Source) -> bool:
    return any(_NAME.fullmatch(fold(stem(path))) for path in source.tree.all_pictures)


def read(source: Source) -> Listing:
    return _read_original_names(source) if looks_like(source) else _read_renumbered(source)


def _read_original_names(source: Source) -> Listing:
    listing = Listing()
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    folders = sorted(source.tree.walk(), key=lambda one: (squeeze(one.name) != "cxrpng", len(one.parts)))
    for folder in folders:
        for path in folder.pictures:
            if match := _NAME.fullmatch(fold(stem(path))):
                role = _SIDES.get(squeeze(folder.name)) or (
                    "both" if match["mask"] or _is_masks(folder) else "image"
                )
                if found[match["image"]].setdefault(role, path) != path:
                    listing.skip([path], "a second copy of the same X-ray or mask")
    patients = _same_patients(source)
    for name, files in found.items():
        case, _, diagnosis = name.rpartition("_")
        if (image := files.pop("image", None)) is None:
            listing.skip(files.values(), "a mask with no image")
            continue
        masks = tuple(map(Mask, files.values()))
        groups = tuple(sorted({case, *patients[case]})) if case in patients else ()
        sample = Sample(name.upper(), image, masks, category=f"{name[:3]} {diagnosis}", groups=groups)
        if len(files) == 1 and "both" not in files:
            listing.problems.append(Finding(image, "missing mask for one of the two lungs"))
        elif files:
            listing.samples.append(sample)
        elif name.startswith("chn"):
            listing.skip([image], "unlabelled: not every Shenzhen image was given a lung mask")
        else:
            listing.add_unlabelled(sample, source.options)
    return listing


def _is_masks(folder: Folder) -> bool:
    """A download's own name may mention masks too."""
    return holds_masks(folder.name) and not folder.child("cxrpng")


def _same_patients(source: Source) -> dict[str, set[str]]:
    """Some clinical readings name another X-ray of the same patient."""
    linked = defaultdict(set)
    for path in source.tree.with_suffix(".txt"):
        if reading := _NAME.fullmatch(fold(stem(path))):
            for other in re.findall(r"(?:chn|mcu)cxr_\d+", fold(path.read_text("utf-8", "replace"))):
                linked[reading["case"]].add(other)
                linked[other].add(reading["case"])
    return linked


def _read_renumbered(source: Source) -> Listing:
    homes = [folder for folder in source.tree.walk() if folder.child("image") and folder.child("mask")]
    listing = (
        pairs.read_only_copy(source, preferring("chest", homes), "image/") if homes else pairs.read(source)
    )
    tables = (read_table(path, {"id"}, {"county"}, {"ptb"}) for path in source.tree.named("metadata.csv"))
    strata = {
        row["id"]: f"{row['county']} {row['ptb']}" for table in tables if table for _, row in table.rows
    }
    listing.samples = [replace(one, category=strata.get(stem(one.image), "")) for one in listing.samples]
    return listing
