"""The class of a black-and-white mask, from its folder or its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from workloads.data.catalog import UGI_CLASSES
from workloads.data.layouts.source import split_of
from workloads.data.options import Options, label_key
from workloads.data.tree import stem, words


def is_normal(label: str) -> bool:
    """Images of this class may go without a mask."""
    return label_key(label) in ("normal", "background")


def pattern_key(pattern: str, path: Path) -> str:
    """What a user's pattern picks from a file's name: its groups, or else all that it matches."""
    match = re.search(pattern, stem(path) + path.suffix)
    return "-".join(filter(None, match.groups() or [match[0]])) if match else ""


def class_of(path: Path, folders: Sequence[str], extra: str, options: Options) -> str:
    """Empty if there is no telling. `extra` is what the mask's name has beyond its image's."""
    folders = [name for name in folders if not split_of([name])]
    if options.class_from == "pattern":
        return pattern_key(options.class_pattern, path)
    if options.class_from == "folder":
        return folders[-1] if folders else ""
    if options.class_from == "name":
        return extra or _known_class(stem(path), options)
    known = (_known_class(name, options) for name in [extra, *reversed(folders), stem(path)])
    return next(filter(None, known), "")


def _known_class(name: str, options: Options) -> str:
    """The one class that `name` spells out: of the user's classes, or else of the endoscopy study's."""
    own = [key for key, _ in options.names] or options.classes
    spellings = {label: [label] for label in own} or {key: [key, *more] for key, more in UGI_CLASSES.items()}
    text = f" {' '.join(words(name))} "
    found = {
        phrase: label
        for label, forms in {**spellings, "normal": ["normal"]}.items()
        for phrase in (" ".join(words(form)) for form in forms)
        if f" {phrase} " in text or f" {phrase}s " in text
    }
    fullest = {
        found[phrase]
        for phrase in found
        if not any(f" {phrase} " in f" {other} " for other in found.keys() - {phrase})
    }
    return fullest.pop() if len(fullest) == 1 else ""
