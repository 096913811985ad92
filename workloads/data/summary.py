"""What a dataset holds, for `foldsweep data`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from workloads.data.contact_sheet import TILES, save_sheet, tile
from workloads.data.decode import Decoded
from workloads.data.groups import sharing
from workloads.data.prepare import resize_mask
from workloads.data.resize import resize_nearest
from workloads.data.samples import ImageDataset
from workloads.data.scheme import Scheme
from workloads.data.survey import Progress, survey


class _Seen(NamedTuple):
    area: float  # the share of the image that any class covers
    vanishing: list[str]
    tile: Image.Image | None


def summarise(
    dataset: ImageDataset, sizes: dict[str, int], sheet: Path, progress: Progress
) -> dict[str, Any]:
    """JSON data. `sizes` gives the training size of `gan` and of `ugi`. Saves a contact sheet at `sheet`."""
    samples = dataset.samples
    spread = {samples[index].id for index in np.linspace(0, dataset.size - 1, TILES).round().astype(int)}
    seen: list[_Seen] = []

    def reduce(decoded: Decoded, scheme: Scheme) -> _Seen:
        present = [plane for plane in decoded.planes.values() if plane.any()]
        lost = {
            "gan": bool(present) and resize_mask(decoded, scheme, sizes["gan"], "gan").max() < 128,
            "ugi": any(not resize_nearest(plane, sizes["ugi"], sizes["ugi"]).any() for plane in present),
        }
        picture = tile(decoded) if decoded.id in spread else None
        return _Seen(float(decoded.lesion().mean()), [style for style in lost if lost[style]], picture)

    def store(results: Iterator[_Seen], scheme: Scheme) -> None:
        seen[:] = results

    found = survey(dataset, reduce, store, progress)
    classes = found.scheme.classes
    save_sheet([one.tile for one in seen if one.tile], classes, sheet)

    def ids(sets: list[list[int]]) -> list[list[str]]:
        return [[samples[index].id for index in indices] for indices in sets]

    hashes = [one.pixel_hash for one in found.facts]
    return {
        "layout": dataset.layout,
        "content": dataset.content,
        "classes": list(classes),
        "overlapping": found.scheme.overlapping,
        "groups": len(set(found.groups)),
        "categories": dict(Counter(sample.category for sample in samples if sample.category)),
        "empty": [sample.id for sample, one in zip(samples, found.facts, strict=True) if not one.pixels],
        "duplicates": ids(sharing([pixels] for pixels in hashes)),
        "near_duplicates": ids([alike for alike in found.similar if len({hashes[i] for i in alike}) > 1]),
        "vanishing": {
            style: {
                "size": size,
                "ids": [
                    sample.id for sample, one in zip(samples, seen, strict=True) if style in one.vanishing
                ],
            }
            for style, size in sizes.items()
        },
        "skipped": [{"path": str(path), "reason": reason} for path, reason, _ in dataset.skipped],
        "contact_sheet": str(sheet),
        "samples": [
            {
                "id": sample.id,
                "image": str(sample.image),
                "group": group,
                "split": sample.split or None,
                "height": facts.size[0],
                "width": facts.size[1],
                "area": one.area,
                "pixels": {name: facts.pixels.get(index, 0) for index, name in enumerate(classes)},
            }
            for sample, group, facts, one in zip(samples, found.groups, found.facts, seen, strict=True)
        ],
    }
