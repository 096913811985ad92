"""One category of MVTec AD. Numbers restart in every folder, and `good` images have no mask file."""

from __future__ import annotations

from orchestrator.contract import BadInput
from workloads.data.catalog import MVTEC_CATEGORIES
from workloads.data.layouts.source import Source, by_stem
from workloads.data.samples import Listing, Mask, Sample
from workloads.data.tree import Folder, fold, sample_id, squeeze, stem


def looks_like(source: Source) -> bool:
    return any(folder.name.lower() == "good" for home in _homes(source) for folder in home.walk())


def read(source: Source) -> Listing:
    listing = Listing()
    home = source.only(_of_category(source), "test/ and ground_truth/ folders of MVTec AD", listing)
    truth = home.child("groundtruth")
    for part in ("train", "test"):
        holder = home.child(part)
        for defect in holder.folders if holder else []:
            kind = fold(defect.name)
            if part == "train" and not source.options.include_train_good:
                listing.skip(defect.pictures, "in train/, which `include_train_good: true` adds")
                continue
            marked = truth.child(squeeze(kind)) if truth and part == "test" and kind != "good" else None
            masks = by_stem(
                marked.pictures if marked else [],
                listing,
                lambda path: fold(stem(path)).removesuffix("_mask"),
            )
            for name, path in by_stem(defect.pictures, listing).items():
                own = (Mask(masks.pop(name)),) if name in masks else ()
                sample = Sample(sample_id([part, kind], path), path, own, category=kind)
                if own or kind == "good":
                    listing.samples.append(sample)
                else:
                    listing.add_unlabelled(sample, source.options)
            listing.skip(masks.values(), "a mask with no image")
    return listing


def _homes(source: Source) -> list[Folder]:
    return [folder for folder in source.tree.walk() if folder.child("test") and folder.child("groundtruth")]


def _of_category(source: Source) -> list[Folder]:
    homes = _homes(source)
    wanted = squeeze(source.options.category or source.name.removeprefix("mvtec-"))
    names = sorted({home.name for home in homes})
    if not wanted:
        if len(names) > 1:
            raise BadInput(
                f"{source.path} holds several categories; set `category` to one of: {', '.join(names)}"
            )
        return homes
    # A folder that the user renamed is taken at their word; one named after another category is not.
    known = set(map(squeeze, MVTEC_CATEGORIES))
    matching = [home for home in homes if squeeze(home.name) == wanted]
    if not matching and (len(names) > 1 or any(squeeze(name) in known for name in names)):
        raise BadInput(f"{source.path} has no category '{wanted}', only: {', '.join(names)}")
    return matching or homes
