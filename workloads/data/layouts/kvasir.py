"""Kvasir-SEG and its subset Kvasir-Sessile, whose folder is also called Kvasir-SEG."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.contract import BadInput
from workloads.data.layouts import pairs
from workloads.data.layouts.pair_folders import find_pairs
from workloads.data.layouts.source import Source, split_of
from workloads.data.samples import Listing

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
    homes = [home for home in homes if home.mentions("kvasir")] or homes
    copies = Listing()
    home = source.only(homes, "images/ and masks/ folders of Kvasir-SEG", copies)
    own = [child for child in home.folders if split_of([child.name]) or not holders & set(child.walk())]
    listing = pairs.read(replace(source, tree=replace(home, folders=own)))
    listing.skipped += copies.skipped
    if source.name == "kvasir-sessile" and len(listing.samples) > SESSILE_IMAGES:
        raise BadInput(
            f"{home.path} has {len(listing.samples)} images, but Kvasir-Sessile has {SESSILE_IMAGES}; "
            "is it the whole of Kvasir-SEG?"
        )
    return listing
