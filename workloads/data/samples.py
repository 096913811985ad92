"""What a layout finds: which files make up each sample, and what is left over or wrong."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orchestrator.aggregate.wording import count
from orchestrator.contract import BadInput, Dataset
from workloads.data.options import Options

BACKGROUND = "background"


class Mask(NamedTuple):
    path: Path
    label: str = ""  # the class of a black-and-white mask; empty where its pixels tell


@dataclass(frozen=True)
class Sample:
    id: str  # the same wherever the dataset lies
    image: Path  # the annotation itself, where the picture is embedded in it
    masks: tuple[Mask, ...] = ()
    annotation: Path | None = None  # a LabelMe file
    category: str = ""  # what folds are stratified by; empty: the first class present
    groups: tuple[str, ...] = ()  # samples that share any of these stay together
    split: str = ""  # train, val or test, where the dataset says

    @property
    def files(self) -> list[Path]:
        annotation = [self.annotation] if self.annotation else []
        return [self.image, *(mask.path for mask in self.masks), *annotation]


class Finding(NamedTuple):
    """A file that is skipped or wrong. Findings with one reason are listed together."""

    path: Path
    reason: str
    detail: str = ""


class BadFile(BadInput):
    def __init__(self, path: Path, reason: str, detail: str = "") -> None:
        super().__init__(f"{path}: {reason}" + (f" ({detail})" if detail else ""))
        self.finding = Finding(path, reason, detail)


def refusal(name: str, problems: Iterable[Finding], footer: str = "") -> BadInput:
    """One message that lists every wrong file."""
    by_reason = defaultdict(list)
    for path, reason, detail in sorted(set(problems)):
        by_reason[reason].append(f"    {path}" + (f" ({detail})" if detail else ""))
    lines = [f"dataset '{name}' has {count(sum(map(len, by_reason.values())), 'problem')}:"]
    for reason, files in by_reason.items():
        lines += [f"  {reason}:", *files]
    return BadInput("\n".join([*lines, footer]).strip())


@dataclass
class Listing:
    """A layout's account of a folder."""

    samples: list[Sample] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # class names that are not on a `Mask`

    def skip(self, paths: Iterable[Path], reason: str) -> None:
        self.skipped += [Finding(path, reason) for path in paths]

    def add_unlabelled(self, sample: Sample, options: Options, lacks: str = "mask") -> None:
        """An image with no mask is never taken for an empty one unless the user says so."""
        if options.unlabelled == "empty":
            self.samples.append(sample)
        elif options.unlabelled == "skip":
            self.skip([sample.image], f"no {lacks}")
        else:
            advice = "set `unlabelled: empty` if such images show nothing, or `unlabelled: skip`"
            self.problems.append(Finding(sample.image, f"missing {lacks}; {advice}"))


@dataclass(frozen=True, kw_only=True)
class ImageDataset(Dataset):
    """Pictures and their masks, recognised but not yet decoded."""

    layout: str
    options: Options  # the user's, on top of the layout's
    samples: tuple[Sample, ...] = field(repr=False)
    skipped: tuple[Finding, ...] = field(repr=False)
    labels: tuple[str, ...] = ()  # every label that a mask or a shape carries

    @property
    def dihedral(self) -> bool:
        """Whether the `gan` study trains on all eight turns and flips of each image."""
        return self.layout == "mvtec"
