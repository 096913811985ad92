"""EDD2020: a mask file per class present, named `<image>_<class>.tif`. Classes overlap."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from workloads.data.layouts.source import Source, by_stem
from workloads.data.samples import Finding, Listing, Mask, Sample
from workloads.data.tree import Folder, fold, stem

CLASSES = ("BE", "suspicious", "HGD", "cancer", "polyp")
_BY_KEY = {name.lower(): name for name in CLASSES}


def looks_like(source: Source) -> bool:
    names = (_mask_name(path) for home in _homes(source) for path in home.all_pictures)
    return any(name.rpartition("_")[2] in _BY_KEY for name in names)


def read(source: Source) -> Listing:
    listing = Listing()
    home = source.only(_homes(source), "originalImages/ and masks/ folders of EDD2020", listing)
    images = by_stem(_pictures(home, "originalimages"), listing)
    files = by_stem(_pictures(home, "masks"), listing, _mask_name)
    for path in _pictures(home, "masksperclass"):
        if files.setdefault(_mask_name(path), path) != path:
            listing.skip([path], "masksPerClass/ repeats masks/")
    masks: dict[str, dict[str, Path]] = defaultdict(dict)
    for name, path in files.items():
        image, _, label = name.rpartition("_")
        if image in images and label in _BY_KEY:
            masks[image][_BY_KEY[label]] = path
        elif image in images or name in images:
            listing.problems.append(
                Finding(path, f"the name ends in none of the classes {', '.join(CLASSES)}")
            )
        else:
            listing.skip([path], "a mask with no image")
    boxed = _boxed_classes(home)
    for name, path in images.items():
        sample = Sample(stem(path), path, tuple(Mask(file, label) for label, file in masks[name].items()))
        if not sample.masks:
            listing.add_unlabelled(sample, source.options)
        elif lost := boxed.get(name, set()) - masks[name].keys():
            listing.problems.append(
                Finding(path, "missing mask for a class that bbox/ lists", ", ".join(sorted(lost)))
            )
        else:
            listing.samples.append(sample)
    return listing


def _homes(source: Source) -> list[Folder]:
    return [
        one
        for one in source.tree.walk()
        if one.child("originalimages") and one.child("masks", "masksperclass")
    ]


def _pictures(home: Folder, name: str) -> list[Path]:
    folder = home.child(name)
    return folder.all_pictures if folder else []


def _mask_name(path: Path) -> str:
    return fold(stem(path)).removesuffix("_mask")


def _boxed_classes(home: Folder) -> dict[str, set[str]]:
    """An absent class has no file, so only the boxes can show that one of several masks is lost."""
    boxes = home.child("bbox")
    return {
        fold(stem(path)): {
            _BY_KEY[word] for word in fold(path.read_text("utf-8", "replace")).split() if word in _BY_KEY
        }
        for path in (boxes.with_suffix(".txt") if boxes else [])
    }
