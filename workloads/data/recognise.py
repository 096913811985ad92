"""Turns an entry of `datasets:` into a list of samples and a hash of their content."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator.contract import BadInput, DatasetSpec, Files, Unavailable, fingerprint, unknown
from workloads.data import archives
from workloads.data.catalog import BUILT_IN, built_in_name
from workloads.data.layouts import LAYOUTS, detect, manifest
from workloads.data.layouts.labelling import pattern_key
from workloads.data.layouts.source import Source
from workloads.data.options import Options, canonical, choose, label_key, parse_options
from workloads.data.samples import Finding, ImageDataset, Listing, Sample, refusal
from workloads.data.tree import Folder, fold, natural, scan

VERSION = 1  # raise it when the same files would give other samples, masks or folds

# These only decide which files are samples, and the samples are hashed anyway.
_SPENT_OPTIONS = {
    "unlabelled",
    "images",
    "masks",
    "class_from",
    "class_pattern",
    "category",
    "include_train_good",
    "group_key",
}


def identify(spec: DatasetSpec, files: Files) -> ImageDataset:
    """Recognise a dataset. No picture is decoded, unless to complete a list of problems."""
    layout, source = _open(spec, files)
    listing = LAYOUTS[layout].read(source)
    options = source.options
    if options.split == "auto":
        given = layout == "manifest" and any(sample.split for sample in listing.samples)
        options = replace(options, split="original" if given else "random")
    if options.split == "original" and not any(sample.split for sample in listing.samples):
        raise BadInput(
            f"`split: original` needs train and test folders, lists or a column; {source.path} has none"
        )
    ordered = sorted(listing.samples, key=lambda sample: natural(sample.id))
    samples = tuple(_settle(sample, options, listing) for sample in ordered)
    _check_files(samples, listing)
    labels = {*listing.labels, *(mask.label for sample in samples for mask in sample.masks)} - {""}
    dataset = ImageDataset(
        spec, "", len(samples), layout=layout, options=options, samples=samples,
        skipped=_skipped(source, listing), labels=tuple(sorted(labels)),
    )  # fmt: skip
    if listing.problems:
        from workloads.data.survey import further_problems

        found, footer = further_problems(dataset, {problem.path for problem in listing.problems})
        raise refusal(spec.name, [*listing.problems, *found], footer)
    if not samples:
        raise source.lacks("image with a mask")
    return replace(dataset, content=_content(dataset, files))


def _open(spec: DatasetSpec, files: Files) -> tuple[str, Source]:
    name = built_in_name(spec.name) or ""
    given = {canonical(key): value for key, value in spec.options.items() if value is not None}
    layout = choose("layout", given["layout"], LAYOUTS) if "layout" in given else None
    layout = layout or (BUILT_IN[name].layout if name else None)
    if layout:  # a misspelt option is reported even while the data is missing
        _options(spec, name, layout)
    if spec.path is None:
        if name:
            raise Unavailable(
                f"dataset '{spec.name}' has no path yet. {BUILT_IN[name].where_to_get()} "
                f"Then set `{spec.name}: PATH` under `datasets:`."
            )
        raise BadInput(f"give its path under `datasets:`; {unknown('built-in dataset', spec.name, BUILT_IN)}")
    path, tree = _locate(spec.path, files)
    folders = Options(images=str(given.get("images", "")), masks=str(given.get("masks", "")))
    source = Source(name, path, tree, folders, files)
    layout = "manifest" if path.is_file() and "layout" not in given else layout or detect(source)
    if path.is_file() and layout != "manifest":
        raise BadInput(f"layout {layout} reads a folder or an archive, and {path} is neither")
    return layout, replace(source, options=_options(spec, name, layout))


def _options(spec: DatasetSpec, name: str, layout: str) -> Options:
    defaults = LAYOUTS[layout].defaults
    if name == "ugi-self":
        defaults = replace(defaults, ignore=("normal",), class_from="vocabulary", overlapping=False)
    options = parse_options(spec.options, defaults, layout, LAYOUTS[layout].options)
    if options.class_from == "vocabulary" and options.mask_values in ("index", "colour"):
        options = replace(options, class_from="")
    return replace(options, ignore=tuple(sorted({*options.ignore, *defaults.ignore})))


def _locate(path: Path, files: Files) -> tuple[Path, Folder]:
    if path.is_file() and path.suffix.lower() in (*manifest.SUFFIXES, ".txt"):
        return path, Folder(path.parent, (path.parent.name,))
    if path.is_file() and path.suffix.lower() not in archives.SUFFIXES:
        raise BadInput(f"{path} is not a folder, a zip or tar archive, or a CSV manifest")
    folder = archives.unpack(path, files) if path.is_file() else path
    tree = scan(folder)
    packed = tree.with_suffix(*archives.SUFFIXES)
    if (
        path.is_dir()
        and len(packed) == 1
        and not tree.all_pictures
        and not tree.with_suffix(".json", *manifest.SUFFIXES)
    ):
        return _locate(packed[0], files)
    return folder, tree


def _settle(sample: Sample, options: Options, listing: Listing) -> Sample:
    """Apply the user's choice of groups and split."""
    groups = () if options.groups == "none" else sample.groups
    if options.groups == "folder":
        groups = (sample.id.rpartition("/")[0] or ".",)
    elif options.groups == "pattern":
        groups = (fold(pattern_key(options.group_key, sample.image)),)
        if not groups[0]:
            reason = f"the name does not match the pattern of `groups`, {options.group_key}"
            listing.problems.append(Finding(sample.image, reason))
    if options.split == "original" and not sample.split:
        listing.problems.append(
            Finding(sample.image, "in none of train, val and test; `split: random` ignores them")
        )
    return replace(sample, groups=groups, split=sample.split if options.split == "original" else "")


def _check_files(samples: tuple[Sample, ...], listing: Listing) -> None:
    by_id = defaultdict(list)
    for sample in samples:
        by_id[sample.id].append(sample.image)
        unreadable = (path for path in sample.files if not os.access(path, os.R_OK) or not path.is_file())
        listing.problems += [
            Finding(path, "cannot be opened: a broken link, or no permission") for path in unreadable
        ]
    for first, *others in by_id.values():
        listing.problems += [
            Finding(path, "two files have one name; remove one", f"also {first}") for path in others
        ]


def _skipped(source: Source, listing: Listing) -> tuple[Finding, ...]:
    """Every picture is either used or accounted for."""
    used = {path for sample in listing.samples for path in sample.files}
    reasons = {
        path: Finding(path, "not an image or a mask of this layout") for path in source.tree.all_pictures
    }
    reasons |= {finding.path: finding for finding in listing.skipped}
    return tuple(finding for path, finding in reasons.items() if path not in used)


def _content(dataset: ImageDataset, files: Files) -> str:
    paths = list({path: None for sample in dataset.samples for path in sample.files})
    digest = dict(zip(paths, files.digests(paths), strict=True))
    samples = [
        [
            sample.id, digest[sample.image],
            sorted((digest[path], label_key(label)) for path, label in sample.masks),
            sample.annotation and digest[sample.annotation], sample.category, sample.groups, sample.split,
        ]
        for sample in dataset.samples
    ]  # fmt: skip
    # An option at its default stays out, so that adding one reruns nothing.
    defaults = asdict(Options())
    options = {key: value for key, value in asdict(dataset.options).items() if value != defaults[key]}
    if options.get("groups") in ("folder", "pattern", "column"):
        del options["groups"]
    kept = {key: value for key, value in options.items() if key not in _SPENT_OPTIONS}
    return fingerprint([VERSION, dataset.layout, kept, samples])
