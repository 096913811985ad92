"""BUSI: a folder per diagnosis, where `benign (4).png` has `benign (4)_mask.png` and maybe `_mask_1`."""

from __future__ import annotations

import re
from collections import defaultdict

from workloads.data.layouts.source import Source, by_stem
from workloads.data.samples import Finding, Listing, Mask, Sample
from workloads.data.tree import Folder, fold, stem

DIAGNOSES = ("benign", "malignant", "normal")
_MASK = re.compile(r"(?P<image>.+)_mask(?P<extra>_\d+)?")
_ALTERED = re.compile(r".*\(\d+\).+")  # such as `malignant (1)_vflip`


def looks_like(source: Source) -> bool:
    names = (fold(stem(path)) for home in _homes(source) for path in home.all_pictures)
    return any(re.fullmatch(r"(benign|malignant) ?\(\d+\)_mask", name) for name in names)


def read(source: Source) -> Listing:
    listing = Listing()
    home = source.only(_homes(source), "benign/, malignant/ and normal/ folders of BUSI", listing)
    for diagnosis in DIAGNOSES:
        folder = home.child(diagnosis)
        files = by_stem(folder.pictures if folder else [], listing)
        masks = defaultdict(list)
        for name, path in files.items():
            if match := _MASK.fullmatch(name):
                masks[match["image"]].append(Mask(path))
        for name, path in files.items():
            if _MASK.fullmatch(name):
                continue
            sample = Sample(f"{diagnosis}/{stem(path)}", path, tuple(masks[name]), category=diagnosis)
            if _ALTERED.fullmatch(name):
                listing.skip(sample.files, "an altered copy, not one of BUSI's own files")
            elif f"{name}_mask" in files:
                listing.samples.append(sample)
            elif sample.masks:
                listing.problems.append(
                    Finding(path, "missing mask: there is a further mask but no first one")
                )
            else:
                listing.add_unlabelled(sample, source.options)
        orphans = (mask.path for name in masks.keys() - files.keys() for mask in masks[name])
        listing.skip(orphans, "a mask with no image")
    return listing


def _homes(source: Source) -> list[Folder]:
    return [
        folder
        for folder in source.tree.walk()
        if any((child := folder.child(diagnosis)) and child.pictures for diagnosis in DIAGNOSES)
    ]
