"""'BCCD Dataset with mask': train/ and test/, each with original/ and mask/."""

from __future__ import annotations

from orchestrator.contract import BadInput
from workloads.data.layouts import pairs
from workloads.data.layouts.source import Source
from workloads.data.samples import Listing


def looks_like(source: Source) -> bool:
    return source.tree.mentions("bccd") or any(folder.mentions("bccd") for folder in source.tree.folders)


def read(source: Source) -> Listing:
    homes = [
        folder
        for folder in source.tree.walk()
        if (train := folder.child("train")) and train.child("original") and train.child("mask")
    ]
    if homes:
        return pairs.read_only_copy(source, homes, "train/original/")
    if not pairs.looks_like(source) and any(
        "bloodimage" in path.name.lower() for path in source.tree.all_pictures
    ):
        raise BadInput(
            f"{source.path} is the Blood Cell Count and Detection set, which has boxes and no masks. "
            "The one with masks is jeetblahiri/bccd-dataset-with-mask on Kaggle."
        )
    return pairs.read(source)
