"""The ways in which datasets are arranged on disk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.contract import BadInput
from workloads.data.layouts import (
    bccd,
    busi,
    chest_xray,
    cvc,
    edd2020,
    kvasir,
    labelme,
    manifest,
    mvtec,
    pairs,
)
from workloads.data.layouts.source import Source
from workloads.data.options import Options
from workloads.data.samples import Listing


@dataclass(frozen=True)
class Layout:
    read: Callable[[Source], Listing]
    looks_like: Callable[[Source], bool]
    defaults: Options = field(default_factory=Options)
    options: tuple[str, ...] = ("unlabelled",)  # besides the common ones


def _binary(name: str, *, near_duplicates: bool = False) -> Options:
    return Options(classes=(name,), mask_values="binary", near_duplicates=near_duplicates)


_SPLIT = ("unlabelled", "split")
_OWN = (*_SPLIT, "classes", "ignore", "overlapping")
PUBLISHED = {
    "bccd": Layout(bccd.read, bccd.looks_like, _binary("cell"), _SPLIT),
    "chest-xray": Layout(chest_xray.read, chest_xray.looks_like, _binary("lung")),
    "cvc-clinicdb": Layout(cvc.read, cvc.looks_like, _binary("polyp"), _SPLIT),
    "busi": Layout(busi.read, busi.looks_like, _binary("lesion", near_duplicates=True)),
    "kvasir": Layout(kvasir.read, kvasir.looks_like, _binary("polyp"), _SPLIT),
    "mvtec": Layout(
        mvtec.read, mvtec.looks_like, _binary("defect"), ("unlabelled", "category", "include_train_good")
    ),
    "edd2020": Layout(
        edd2020.read,
        edd2020.looks_like,
        Options(classes=edd2020.CLASSES, overlapping=True),
        ("unlabelled", "overlapping"),
    ),
}
GENERAL = {
    "labelme": Layout(labelme.read, labelme.looks_like, Options(overlapping=False), _OWN),
    "pairs": Layout(
        pairs.read, pairs.looks_like, options=(*_OWN, "mask_values", "class_from", "images", "masks")
    ),
    "manifest": Layout(manifest.read, manifest.looks_like, options=(*_OWN, "mask_values")),
}
LAYOUTS = PUBLISHED | GENERAL


def detect(source: Source) -> str:
    """The layout that the folder plainly has. A published dataset is also pairs, so those come first."""
    if source.path.is_file():
        return "manifest"
    for layouts in (
        [GENERAL] if source.name or source.options.images or source.options.masks else [PUBLISHED, GENERAL]
    ):
        found = [name for name, layout in layouts.items() if layout.looks_like(source)]
        if len(found) > 1:
            raise BadInput(f"{source.path} could be read as {' or '.join(found)}; say which with `layout`")
        if found:
            return found[0]
    raise source.lacks(
        "images/ and masks/ folders (name yours with `images:` and `masks:`), LabelMe files or manifest"
    )
