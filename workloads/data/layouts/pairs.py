"""Images and masks matched by name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from workloads.data.layouts.labelling import class_of, is_normal
from workloads.data.layouts.pair_folders import (
    MASK_SUFFIX,
    ROLE_PREFIX,
    ROLE_SUFFIX,
    Pair,
    find_pairs,
    is_images_folder,
)
from workloads.data.layouts.source import SPLIT_NAMES, Source, by_stem, split_of
from workloads.data.options import Options
from workloads.data.samples import Finding, Listing, Mask, Sample
from workloads.data.tree import PICTURE_SUFFIXES, Folder, fold, sample_id, stem


class _File(NamedTuple):
    path: Path
    folders: tuple[str, ...]  # beneath the folder of images or of masks
    name: str

    @property
    def place(self) -> str:
        return fold("/".join(self.folders))


def looks_like(source: Source) -> bool:
    return any(find_pairs(source.tree, source.options))


def read(source: Source) -> Listing:
    listing = Listing()
    pairs = list(find_pairs(source.tree, source.options))
    if not pairs:
        raise source.lacks("folders such as images/ and masks/ (name yours with `images:` and `masks:`)")
    homes = {pair.home for pair in pairs}
    kept = set(source.without_copies([pair.images for pair in pairs], Listing()))
    kept |= set(source.without_copies([pair.masks for pair in pairs], Listing()))
    distinct = [pair for pair in pairs if {pair.images, pair.masks} & kept]
    for pair in pairs:
        if kept.isdisjoint([pair.images, pair.masks]):
            listing.skip(
                {*pair.images.all_pictures, *pair.masks.all_pictures}, "a second copy of the same files"
            )
    # A folder of images with no folder of masks beside it must not go unnoticed.
    paired = {inner for pair in pairs for side in pair[1:3] for inner in side.walk()} | homes
    for home in source.tree.walk():
        for side in home.folders:
            if is_images_folder(side) and side.all_pictures and not paired & set(side.walk()):
                distinct.append(Pair(home, side, Folder(home.path, home.parts)))
                paired |= set(side.walk())
    shared = commonpath([pair.home.path for pair in distinct])
    for pair in distinct:
        prefix = [
            *pair.home.path.relative_to(shared).parts,
            *filter(None, [pair.qualifier if len(distinct) > 1 else ""]),
        ]
        _match(pair, prefix, source.options, listing)
    if source.options.split == "original" and not any(sample.split for sample in listing.samples):
        _apply_split_lists(source, listing)
    return listing


def read_only_copy(source: Source, homes: Sequence[Folder], expected: str) -> Listing:
    """Of a published dataset, which lies in one of `homes`."""
    copies = Listing()
    listing = read(replace(source, tree=source.only(homes, expected, copies)))
    listing.skipped += copies.skipped
    return listing


def _match(pair: Pair, prefix: Sequence[str], options: Options, listing: Listing) -> None:
    images, masks = _files(pair, pair.images, listing), _files(pair, pair.masks, listing)
    if pair.images is pair.masks:
        masks = [file for file in masks if MASK_SUFFIX.fullmatch(file.name)]
        images = [file for file in images if not MASK_SUFFIX.fullmatch(file.name)]
    by_name, by_core = _Index(), _Index()
    for image in images:
        by_name[image.name][image.place].append(image)
        by_core[_core(image.name)][image.place].append(image)
    places = {image.place for image in images}
    found = defaultdict(list)
    for mask in masks:
        for name, extra in _image_names(mask, options):
            if owners := by_name.near(name, mask, places) or by_core.near(_core(name), mask, places):
                if len(owners) > 1:
                    detail = ", ".join(str(owner.path) for owner in owners)
                    listing.problems.append(Finding(mask.path, "this mask fits several images", detail))
                found[owners[0]].append((mask, extra))
                break
        else:
            listing.skip([mask.path], "a mask with no image")
    for image in images:
        folders = [*prefix, *image.folders]
        sample = Sample(sample_id(folders, image.path), image.path, split=split_of(folders))
        if found[image]:
            listing.samples.append(
                replace(sample, masks=_label(image, found[image], prefix, options, listing))
            )
        elif options.class_from and is_normal(class_of(image.path, folders, "", options)):
            listing.samples.append(sample)
        else:
            listing.add_unlabelled(sample, options)


class _Index(defaultdict[str, defaultdict[str, list[_File]]]):
    """Images by name, then by subfolder."""

    def __init__(self) -> None:
        super().__init__(lambda: defaultdict(list))

    def near(self, name: str, mask: _File, places: set[str]) -> list[_File]:
        """A mask looks outside its own subfolder only if the images have no such subfolder."""
        named = self.get(name, defaultdict(list))
        for depth in range(len(mask.folders), -1, -1):
            place = fold("/".join(mask.folders[:depth]))
            if place in places:
                return named.get(place, [])
        return [image for images in named.values() for image in images]


def _files(pair: Pair, side: Folder, listing: Listing) -> list[_File]:
    return [
        _File(path, folder.parts[len(side.parts) :], name)
        for folder in ([side] if pair.images is pair.masks else side.walk())
        for name, path in by_stem(folder.pictures, listing).items()
    ]


def _core(name: str) -> str:
    """img_7 and mask_7 are both 7."""
    prefix = ROLE_PREFIX.match(name)
    return ROLE_SUFFIX.sub("", name[prefix.end() :] if prefix else name)


def _image_names(mask: _File, options: Options) -> Iterator[tuple[str, str]]:
    """What the mask's image may be called, likeliest first, each with the rest of the mask's name."""
    yield mask.name, ""
    if Path(mask.name).suffix in PICTURE_SUFFIXES:  # photo.jpg.png
        yield Path(mask.name).stem, ""
    name = stem(mask.path)
    if suffixed := MASK_SUFFIX.fullmatch(mask.name):
        yield suffixed["image"], ""
        name = name[: len(name) - len(mask.name) + suffixed.end("image")]
    if options.class_from:
        for cut in reversed(list(re.finditer(r"[-_ .]", name))):
            yield fold(name[: cut.start()]), name[cut.end() :]


def _label(
    image: _File, masks: list[tuple[_File, str]], prefix: Sequence[str], options: Options, listing: Listing
) -> tuple[Mask, ...]:
    if not options.class_from:
        if len({mask.place for mask, _ in masks}) > 1:
            reason = "masks in several folders; set `class_from: folder`, or choose one with `masks:`"
            listing.problems.append(Finding(image.path, reason))
        return tuple(Mask(mask.path) for mask, _ in masks)
    labelled = tuple(
        Mask(mask.path, class_of(mask.path, [*prefix, *(mask.folders or image.folders)], extra, options))
        for mask, extra in masks
    )
    reason = "cannot tell this mask's class; set `class_from` to folder, name or {pattern: REGEX}"
    listing.problems += [Finding(mask.path, reason) for mask in labelled if not mask.label]
    return labelled


def _apply_split_lists(source: Source, listing: Listing) -> None:
    """train.txt, val.txt and test.txt name one image a line."""
    parts: dict[str, str] = {}
    for path in source.tree.with_suffix(".txt"):
        if part := SPLIT_NAMES.get(path.stem.lower()):
            for line in filter(str.strip, path.read_text("utf-8-sig", "replace").splitlines()):
                entry = Path(line.strip().replace("\\", "/"))
                name = fold(entry.stem if entry.suffix.lower() in PICTURE_SUFFIXES else entry.name)
                if parts.setdefault(name, part) != part:
                    listing.problems.append(Finding(path, "lists an image that another part lists too", name))
    listing.samples = [replace(one, split=parts.get(fold(stem(one.image)), "")) for one in listing.samples]
