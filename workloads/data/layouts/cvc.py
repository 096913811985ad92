"""CVC-ClinicDB: numbered frames of 29 video sequences. Kaggle's copy has each frame as PNG and as TIF."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from workloads.data.layouts import pairs
from workloads.data.layouts.pair_folders import find_pairs
from workloads.data.layouts.source import Source, preferring, split_of
from workloads.data.layouts.table import read_table
from workloads.data.samples import Finding, Listing
from workloads.data.tree import Folder, fold, stem

LAST_FRAMES = (
    25, 50, 67, 78, 103, 126, 151, 177, 199, 205, 227, 252, 277, 297, 317,
    342, 363, 383, 408, 428, 447, 466, 478, 503, 528, 546, 571, 591, 612,
)  # fmt: skip


def looks_like(source: Source) -> bool:
    return any(
        folder.child("original") and folder.child("groundtruth") and _is_named(folder, source)
        for folder in source.tree.walk()
    )


def read(source: Source) -> Listing:
    spare = Listing()
    found = {pair.home: pair for pair in find_pairs(source.tree, source.options)}
    homes = preferring("clinic", preferring("cvc", list(found)))
    if homes and all(split_of([home.name]) for home in homes):
        listing = pairs.read(source)
    else:
        # The fullest encoding, and of equals the original TIFs.
        homes.sort(key=lambda home: (-len(found[home].images.all_pictures), not home.with_suffix(".tif")))
        frames = {home: {fold(stem(path)) for path in found[home].images.all_pictures} for home in homes}
        twins = [home for home in homes[1:] if frames[home] <= frames[homes[0]]]
        for home in twins:
            spare.skip(home.all_pictures, "a second copy of the same frames")
        home = source.only(
            [home for home in homes if home not in twins], "Original/ and Ground Truth/", spare
        )
        listing = pairs.read(replace(source, tree=replace(home, folders=list(found[home][1:3]))))
    listing.skipped += spare.skipped
    if source.options.groups in ("auto", "declared"):
        _add_sequences(source, listing)
    return listing


def _is_named(folder: Folder, source: Source) -> bool:
    return folder.mentions("clinicdb") or folder.mentions("cvc612") or bool(_listed_sequences(source))


def _listed_sequences(source: Source) -> dict[str, str]:
    """Only the two id columns are used: the paths in metadata.csv name a folder that is not there."""
    tables = (read_table(path, {"frameid"}, {"sequenceid"}) for path in source.tree.named("metadata.csv"))
    return {row["frameid"]: row["sequenceid"] for table in tables if table for _, row in table.rows}


def _add_sequences(source: Source, listing: Listing) -> None:
    listed, seen, samples = _listed_sequences(source), set(), []
    for sample in listing.samples:
        name = stem(sample.image)
        frame = int(name) if name.isdecimal() else 0
        if not 1 <= frame <= LAST_FRAMES[-1] or frame in seen:
            reason = (
                "not one of the original frame numbers 1 to 612, so its video sequence is unknown; "
                "use the original files, or set `groups`"
            )
            listing.problems.append(Finding(sample.image, reason))
        seen.add(frame)
        sequence = listed.get(str(frame)) or bisect_left(LAST_FRAMES, frame) + 1
        samples.append(replace(sample, groups=(f"sequence {sequence}",)))
    listing.samples = samples
