"""Kvasir-SEG and its subset Kvasir-Sessile, whose folder is also called Kvasir-SEG."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.contract import BadInput
from workloads.data.layouts import pairs
from workloads.data.layouts.pair_folders import find_pairs
from workloads.data.layouts.source import Source, preferring, split_of
from workloads.data.samples import Listing
from workloads.data.tree import Folder

SESSILE_IMAGES = 196


def looks_like(source: Source) -> bool:
    return bool(source.tree.named("kavsir_bboxes.json"))  # spelt so in the download


def read(source: Source) -> Listing:
    holders = {pair.home for pair in find_pairs(source.tree, source.options)}
    homes = [
        folder
        for folder in source.tree.walk()
        if any(child in holders and split_of([child.name]) for child in folder.folders)
        or (folder in holders and (folder is source.tree or not split_of([folder.name])))
    ]
    sessile = [home for home in homes if home.mentions("sessile")]
    full = [home for home in homes if home not in sessile]
    if source.name == "kvasir-seg" and sessile and not full:
        raise BadInput(f"{sessile[0].path} is Kvasir-Sessile; list it as `kvasir-sessile`, not `kvasir-seg`")
    homes = (sessile or full) if source.name == "kvasir-sessile" else (full or sessile)
    homes = preferring("kvasir", homes)
    alone = [replace(home, folders=[one for one in home.folders if _is_own(one, holders)]) for home in homes]
    listing = pairs.read_only_copy(source, alone, "images/ and masks/ folders of Kvasir-SEG")
    if source.name == "kvasir-sessile" and len(listing.samples) > SESSILE_IMAGES:
        raise BadInput(
            f"{homes[0].path} has {len(listing.samples)} images, but Kvasir-Sessile has {SESSILE_IMAGES}; "
            "is it the whole of Kvasir-SEG?"
        )
    return listing


def _is_own(child: Folder, holders: set[Folder]) -> bool:
    """False for a subfolder that holds another dataset, or another copy of this one."""
    return bool(split_of([child.name])) or holders.isdisjoint(child.walk())
