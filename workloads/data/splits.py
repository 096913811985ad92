"""Stratified folds in which no group is ever divided.

Groups are shuffled by a hash of their pixels and the seed. Folds therefore do not depend on the files'
names, order or encoding, nor on any library's random numbers.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from orchestrator.aggregate.wording import count
from orchestrator.contract import BadInput, fingerprint
from workloads.data.samples import Finding, ImageDataset, refusal

Fold = dict[str, list[int]]
FIFTH, TENTH = Fraction(1, 5), Fraction(1, 10)


@dataclass(frozen=True)
class Group:
    members: tuple[int, ...]
    strata: Mapping[str, int]


def check_splittable(dataset: ImageDataset, folds: int, validation: bool, groups: int | None = None) -> None:
    """Without `groups`, counts those that are known before decoding, which can only be too many."""
    name = dataset.spec.name
    if dataset.options.split == "original":
        if folds > 1:
            raise BadInput(
                f"dataset '{name}' has its own split, so it cannot have {folds} folds. Set `folds: 1` "
                "in its grid to use that split, or `split: random` on the dataset to cross-validate."
            )
        return
    if groups is None:
        groups = len({sample.groups[:1] or sample.id for sample in dataset.samples})
    needed = max(folds, 2) + (validation and folds <= 2) + (validation and folds == 2)
    if groups < needed:
        wanted = f"{folds} folds need" if folds > 1 else "a split needs"
        raise BadInput(
            f"dataset '{name}' has {dataset.size} images in {count(groups, 'group')}, and "
            f"{wanted} at least {needed} groups. Use fewer folds or more data, or see `groups`."
        )


def shuffled_groups(
    groups: Sequence[str], strata: Sequence[str], hashes: Sequence[str], seed: int
) -> list[Group]:
    counts = Counter(strata)
    pooled = [stratum if counts[stratum] > 1 else "" for stratum in strata]
    members = defaultdict(list)
    for index in sorted(range(len(groups)), key=hashes.__getitem__):
        members[groups[index]].append(index)
    order = sorted(members.values(), key=lambda indices: fingerprint([seed, hashes[indices[0]]]))
    return [Group(tuple(indices), Counter(pooled[i] for i in indices)) for indices in order]


def make_folds(dataset: ImageDataset, groups: list[Group], folds: int, validation: bool) -> list[Fold]:
    check_splittable(dataset, folds, validation, len(groups))
    if dataset.options.split == "original":
        return [_original(dataset, groups, validation)]
    # Room for validation is left even where none is asked for, so that asking changes no test part.
    spare = folds <= 2 and len(groups) >= folds + 2
    if folds == 1:
        share = TENTH if dataset.layout == "edd2020" else FIFTH
        rest, test = _hold_out(groups, share, keep=1 + spare)
        return [_fold(*(_hold_out(rest, share) if validation else (rest, [])), test)]
    total = _size(groups)
    parts = deal(groups, [total // folds + (fold < total % folds) for fold in range(folds)], 1 + spare)
    made = []
    for test in parts:
        tested = {group.members for group in test}
        rest = [group for group in groups if group.members not in tested]
        made.append(_fold(*(_hold_out(rest, FIFTH) if validation else (rest, [])), test))
    return made


def deal(groups: list[Group], quotas: Sequence[int], least: int | Sequence[int] = 1) -> list[list[Group]]:
    """Give each group to the part that is furthest below its share of the group's strata.

    Large groups and rare strata go first, while there is still room to even them out. Each part gets
    `least` groups or more, and exactly its quota of images if all groups are single images.
    """
    floors = [least] * len(quotas) if isinstance(least, int) else least
    totals: Counter[str] = Counter()
    for group in groups:
        totals.update(group.strata)
    arrival = {stratum: place for place, stratum in enumerate(totals)}
    queue = sorted(
        groups,
        key=lambda group: (
            -len(group.members).bit_length(),
            min((totals[one], arrival[one]) for one in group.strata),
        ),
    )
    held: list[Counter[str]] = [Counter() for _ in quotas]
    filled, given, part_of = [0] * len(quotas), [0] * len(quotas), {}
    parts = range(len(quotas))
    for dealt, group in enumerate(queue):
        size = len(group.members)
        owed = [max(0, floors[part] - given[part]) for part in parts]
        allowed = [part for part in parts if owed[part] or sum(owed) < len(queue) - dealt]
        *_, chosen = min(
            (
                max(0, filled[part] + size - quotas[part]),
                sum(n * (2 * held[part][one] + n) for one, n in group.strata.items()) / quotas[part],
                filled[part] / quotas[part],
                part,
            )
            for part in allowed
        )
        held[chosen].update(group.strata)
        filled[chosen] += size
        given[chosen] += 1
        part_of[group.members] = chosen
    return [[group for group in groups if part_of[group.members] == part] for part in parts]


def _hold_out(groups: list[Group], share: Fraction, keep: int = 1) -> tuple[list[Group], list[Group]]:
    held = ceil(_size(groups) * share)
    rest, out = deal(groups, [_size(groups) - held, held], [keep, 1])
    return rest, out


def _original(dataset: ImageDataset, groups: list[Group], validation: bool) -> Fold:
    parts: dict[str, list[Group]] = {"train": [], "val": [], "test": []}
    leaks = []
    reason = (
        "the dataset's own split divides a patient, a sequence or copies of one picture; "
        "move them, or set `split: random`, or accept the leak with `groups: none`"
    )
    for group in groups:
        samples = [dataset.samples[index] for index in group.members]
        if len({sample.split for sample in samples}) > 1:
            leaks += [
                Finding(one.image, reason, f"in {one.split}; group of {samples[0].id}") for one in samples
            ]
        parts[samples[0].split].append(group)
    if leaks:
        raise refusal(dataset.spec.name, leaks)
    train, val, test = parts.values()
    if not test:
        val, test = [], val
    if not test or len(train) < 1 + (validation and not val):
        raise BadInput(
            f"the own split of dataset '{dataset.spec.name}' has too little in train, or no val or test"
        )
    return _fold(*(_hold_out(train, FIFTH) if validation and not val else (train, val)), test)


def _size(groups: list[Group]) -> int:
    return sum(len(group.members) for group in groups)


def _fold(train: list[Group], val: list[Group], test: list[Group]) -> Fold:
    parts = {"train": train, "val": val, "test": test}
    return {name: sorted(index for group in part for index in group.members) for name, part in parts.items()}
