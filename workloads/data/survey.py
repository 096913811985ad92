"""Decodes a whole dataset on all cores, a few samples at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from orchestrator.contract import BadInput
from workloads.allocator import keeping_freed_memory
from workloads.data.decode import Decoded, decode
from workloads.data.groups import group_names, near_duplicates, thumbnail
from workloads.data.masks import Look
from workloads.data.options import label_key
from workloads.data.samples import Finding, ImageDataset, Sample, refusal
from workloads.data.scheme import Scheme, choose_scheme, needs_looks
from workloads.data.threads import in_threads

T = TypeVar("T")
Progress = Callable[[int, int], None]
FIRST_LOOK = 8  # samples from which the scheme is guessed
PATIENCE = 20  # seconds spent on completing a list of problems
_UNKNOWN = Scheme("binary", ("lesion",))


@dataclass(frozen=True)
class Facts:
    """What is kept of a decoded sample."""

    pixel_hash: str
    size: tuple[int, int]  # height, width
    pixels: dict[int, int]  # by class, for those present
    overlaps: bool
    marked: set[str]
    looks: list[Look]
    problems: list[Finding]
    thumbnail: NDArray[np.uint8] | None


@dataclass(frozen=True)
class Survey:
    scheme: Scheme
    facts: list[Facts]
    groups: list[str]
    similar: list[list[int]]


def survey(
    dataset: ImageDataset,
    reduce: Callable[[Decoded, Scheme], T],
    store: Callable[[Iterator[T], Scheme], None],
    progress: Progress,
) -> Survey:
    """`reduce` runs in the decoding threads, and `store` gets its results in order.

    What the masks mean is known only once all have been seen. It is guessed from a few, and in the rare
    case that the rest prove the guess wrong, everything is decoded and stored again.
    """
    scheme = _guess(dataset)
    while True:
        facts = _decode_all(dataset, scheme, reduce, store, progress)
        if problems := [problem for one in facts for problem in one.problems]:
            raise refusal(dataset.spec.name, problems)
        unused = {label_key(label) for label in dataset.labels}.difference(*(one.marked for one in facts))
        looks = [look for one in facts for look in one.looks]
        found = choose_scheme(dataset, looks, overlaps=any(one.overlaps for one in facts), unused=unused)
        if found == scheme:
            break
        scheme = found
    if not any(one.pixels for one in facts):
        raise BadInput(
            f"dataset '{dataset.spec.name}': every mask is empty. If they are JPEG files of 0 and 1, "
            "those values did not survive; save them as PNG."
        )
    thumbnails = [one.thumbnail for one in facts if one.thumbnail is not None]
    similar = list(near_duplicates(thumbnails)) if thumbnails else []
    return Survey(scheme, facts, group_names(dataset, [one.pixel_hash for one in facts], similar), similar)


def further_problems(dataset: ImageDataset, known: Collection[Path]) -> tuple[list[Finding], str]:
    """The files that cannot be decoded, in a dataset that is refused anyway. Remarks if time ran out."""
    samples = [sample for sample in dataset.samples if all(path.is_file() for path in sample.files)]
    options, deadline = replace(dataset.options, crop_borders=False), time.monotonic() + PATIENCE
    problems = []
    found = in_threads(lambda sample: decode(sample, options, _UNKNOWN, look=False).problems, samples)
    for done, own in enumerate(found, 1):
        problems += [problem for problem in own if problem.path not in known]
        if time.monotonic() > deadline and done < len(samples):
            return (
                problems,
                f"Only the first {done} of {dataset.size} samples were opened; the rest may hold more.",
            )
    return problems, ""


def _guess(dataset: ImageDataset) -> Scheme:
    few = dataset.samples[:: -(-dataset.size // FIRST_LOOK)] if needs_looks(dataset) else ()
    found = in_threads(lambda sample: decode(sample, dataset.options, _UNKNOWN, look=True).looks, few)
    unused = {label_key(label) for label in dataset.labels} & {"normal"}
    try:
        return choose_scheme(
            dataset, [look for looks in found for look in looks], overlaps=False, unused=unused
        )
    except BadInput:  # raised again, about all the files, once they have been seen
        return _UNKNOWN


def _decode_all(
    dataset: ImageDataset,
    scheme: Scheme,
    reduce: Callable[[Decoded, Scheme], T],
    store: Callable[[Iterator[T], Scheme], None],
    progress: Progress,
) -> list[Facts]:
    options, look = dataset.options, needs_looks(dataset)
    compare = options.near_duplicates and options.groups not in ("declared", "none")
    facts: list[Facts] = []

    def work(sample: Sample) -> tuple[Facts, list[T]]:
        one = decode(sample, options, scheme, look=look)
        counts = {
            index: n for index, plane in sorted(one.planes.items()) if (n := int(np.count_nonzero(plane)))
        }
        small = thumbnail(one.picture()) if compare and not one.problems else None
        kept = Facts(
            one.pixel_hash, one.size, counts, one.overlaps, one.marked, one.looks, one.problems, small
        )
        return kept, [] if one.problems else [reduce(one, scheme)]

    def results() -> Iterator[T]:
        for kept, reduced in in_threads(work, dataset.samples):
            facts.append(kept)
            progress(len(facts), dataset.size)
            yield from reduced

    with keeping_freed_memory(), threadpool_limits(1, "blas"):  # each decoding thread has a core already
        store(results(), scheme)
    return facts
