"""Which samples must stay on one side of every split."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from workloads.data.samples import ImageDataset
from workloads.data.tree import fold, natural

THUMBNAIL = 48
CORRELATION = 0.99
_AUGMENTED = re.compile(
    r"(?:[-_ ](?:[hv]_?flip(?:ped)?|flip(?:ped)?(?:_?(?:[hv]|lr|ud))?|mirror(?:ed)?|rot(?:ated?)?_?\d+"
    r"|rotated|aug(?:mented)?_?\d*|resized))+$|\.rf\.[0-9a-f]{32}$"
)


def thumbnail(picture: Image.Image) -> NDArray[np.uint8]:
    grey = picture.convert("L")
    return np.asarray(grey.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)).ravel()


def near_duplicates(thumbnails: Sequence[NDArray[np.uint8]]) -> Iterator[list[int]]:
    """Each picture with the later ones that correlate with it."""
    unit = np.array(thumbnails, dtype=np.float64)
    unit -= unit.mean(axis=1, keepdims=True)
    unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-9)
    for first in range(0, len(unit), 256):
        for row, close in enumerate(unit[first : first + 256] @ unit[first:].T > CORRELATION):
            if later := (np.flatnonzero(close[row + 1 :]) + first + row + 1).tolist():
                yield [first + row, *later]


def sharing(keys: Iterable[Iterable[str]]) -> list[list[int]]:
    """The sets of two or more samples that have a key in common."""
    holders = defaultdict(list)
    for index, own in enumerate(keys):
        for key in own:
            holders[key].append(index)
    return [indices for indices in holders.values() if len(indices) > 1]


def group_names(dataset: ImageDataset, hashes: Sequence[str], similar: Iterable[list[int]]) -> list[str]:
    """A group is named after what was declared of it, or else after its first sample."""
    samples = dataset.samples
    links = sharing(sample.groups for sample in samples)
    if dataset.options.groups not in ("declared", "none"):
        links += sharing([pixels] for pixels in hashes)
        links += sharing([_AUGMENTED.sub("", fold(sample.id))] for sample in samples)
        links += similar
    joined = _components(len(samples), links)
    declared: dict[int, set[str]] = defaultdict(set)
    firsts: dict[int, str] = {}
    for group, sample in zip(joined, samples, strict=True):
        declared[group].update(sample.groups)
        firsts.setdefault(group, sample.id)
    names = {group: min(keys, key=natural, default=firsts[group]) for group, keys in declared.items()}
    return [names[group] for group in joined]


def _components(count: int, links: Sequence[list[int]]) -> list[int]:
    if not links:
        return list(range(count))
    from scipy.sparse import coo_array, csgraph

    edges = np.array([(first, other) for first, *others in links for other in others])
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
    return list(csgraph.connected_components(graph, directed=False)[1].tolist())
