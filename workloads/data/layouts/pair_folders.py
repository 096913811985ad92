"""Finds the folders of images and of masks that belong together."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.contract import BadInput
from workloads.data.layouts.source import SPLIT_NAMES
from workloads.data.options import Options
from workloads.data.tree import Folder, fold, squeeze, stem, words

_IMAGE = r"originalimages?|jpegimages|images?|imgs?|originals?|frames?|inputs?|pictures?|photos?"
_MASK = r"groundtruths?|segmentationclass|segmentations?|annotations?|masks?|labels?|targets?|segs?|gts?"
_PART = "|".join(SPLIT_NAMES)
MASK_SUFFIX = re.compile(rf"(?P<image>.+?)[-_ .](?:{_MASK})(?:[-_ ]?\d+)?")
ROLE_PREFIX = re.compile(rf"(?:{_IMAGE}|{_MASK})(?![a-z])[-_ ]?")
ROLE_SUFFIX = re.compile(rf"[-_ .](?:{_IMAGE})$")


class Pair(NamedTuple):
    home: Folder  # holds both; all three are one folder where masks lie beside their images
    images: Folder
    masks: Folder
    qualifier: str = ""  # 'train' for train_images and train_masks


def qualifier(name: str, role: str) -> str | None:
    """What a folder's name says besides its role, or None if it does not have that role."""
    if plain := re.fullmatch(rf"({_PART})?(?:{role})({_PART})?", squeeze(name)):
        return plain[1] or plain[2] or ""
    spaced = " ".join(words(name)).replace("ground truth", "groundtruth")
    rest, count = re.subn(rf"\b(?:{role})\b", "", spaced)
    return squeeze(rest) if count else None


def holds_masks(name: str) -> bool:
    return qualifier(name, _MASK) is not None


def is_images_folder(folder: Folder) -> bool:
    return qualifier(folder.name, _IMAGE) in ("", *SPLIT_NAMES)


def find_pairs(folder: Folder, options: Options) -> Iterator[Pair]:
    """Outermost first; nothing inside a pair is searched."""
    images, masks = _sides(folder, _IMAGE, options.images), _sides(folder, _MASK, options.masks)
    if not options.images:
        images = [(side, rest) for side, rest in images if all(side is not other for other, _ in masks)]
    taken = set()
    for rest in sorted({rest for _, rest in images} & {rest for _, rest in masks}):
        sides = [[side for side, other in role if other == rest] for role in (images, masks)]
        for option, found in zip(("images", "masks"), sides, strict=True):
            if len(found) > 1:
                names = " or ".join(f"`{option}: {side.name}`" for side in found)
                raise BadInput(f"{folder.path} has several folders of {option}; choose with {names}")
        taken |= {sides[0][0], sides[1][0]}
        yield Pair(folder, sides[0][0], sides[1][0], rest)
    if not taken and _has_masks_beside_images(folder.pictures):
        yield Pair(folder, folder, folder)
    for child in folder.folders:
        if child not in taken:
            yield from find_pairs(child, options)


def _sides(folder: Folder, role: str, given: str) -> list[tuple[Folder, str]]:
    if given:
        wanted = Path(fold(given).replace("\\", "/")).parts
        depth = len(folder.parts)
        return [(side, "") for side in folder.walk() if tuple(map(fold, side.parts[depth:])) == wanted]
    named = ((side, qualifier(side.name, role)) for side in folder.folders if side.all_pictures)
    return [(side, rest) for side, rest in named if rest is not None]


def _has_masks_beside_images(pictures: list[Path]) -> bool:
    stems = {fold(stem(path)) for path in pictures}
    return any((match := MASK_SUFFIX.fullmatch(name)) and match["image"] in stems for name in stems)
