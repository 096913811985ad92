"""A dataset's entry in the sweep file, checked."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.contract import BadInput, match_name, unknown


@dataclass(frozen=True)
class Options:
    groups: str = "auto"  # auto, declared, none, folder, pattern or column
    group_key: str = ""  # the pattern, or the column's name
    near_duplicates: bool = False
    split: str = "auto"  # auto, original or random
    unlabelled: str = "error"
    images: str = ""
    masks: str = ""
    mask_values: str = "auto"
    classes: tuple[str, ...] = ()  # in order
    names: tuple[tuple[str, str], ...] = ()  # (pixel value, colour or label; its class)
    ignore: tuple[str, ...] = ()
    class_from: str = ""  # folder, name, pattern, or vocabulary for `ugi-self`
    class_pattern: str = ""
    overlapping: bool | None = None  # None: as the masks have it
    crop_borders: bool = False
    exif: bool = True
    category: str = ""
    include_train_good: bool = False


def canonical(name: object) -> str:
    """Option names and keywords match in any letter case, with '-' or '_'."""
    return re.sub(r"[-_ ]+", "_", str(name).strip().lower())


def choose(what: str, value: object, valid: Iterable[str]) -> str:
    return match_name(what, str(value), valid, canonical)


def parse_options(given: Mapping[str, Any], defaults: Options, layout: str, own: Iterable[str]) -> Options:
    """`own` names the options that this layout takes besides the common ones."""
    options, valid = defaults, [*COMMON, *own]
    for key, value in given.items():
        if canonical(key) in _PARSERS and canonical(key) not in valid:
            raise BadInput(f"option '{key}' does not apply to layout {layout}. Valid: {', '.join(valid)}.")
        name = choose("dataset option", key, ["path", "layout", *valid])
        if name in _PARSERS and value is not None:
            options = replace(options, **_PARSERS[name](name, value))
    if options.groups == "column" and layout != "manifest":
        raise unknown("value of groups", options.group_key, [*_GROUPINGS, "{pattern: REGEX}"])
    return options


def label_key(value: object) -> str:
    """One spelling for a label, a pixel value or a colour."""
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold().rstrip(".\0")
    if colour := re.fullmatch(r"\(?(\d{1,3}), ?(\d{1,3}), ?(\d{1,3})\)?", text):
        return "#" + "".join(f"{int(part):02x}" for part in colour.groups())
    return text


Parser = Callable[[str, Any], dict[str, Any]]
_GROUPINGS = ("auto", "declared", "none", "folder")


def _flag(name: str, value: object) -> dict[str, Any]:
    return {name: choose(f"value of {name}", value, ["true", "false", "yes", "no"]) in ("true", "yes")}


def _keyword(*valid: str, **synonyms: str) -> Parser:
    return lambda name, value: {
        name: choose(f"value of {name}", synonyms.get(canonical(value), value), valid)
    }


def _text(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, str | int) or not str(value).strip():
        raise BadInput(f"{name} must be a name, not {value!r}")
    return {name: str(value).strip()}


def _only_entry(name: str, value: Mapping[str, Any], valid: list[str]) -> tuple[str, str]:
    if len(value) != 1:
        raise BadInput(f"{name} takes exactly one of: {', '.join(valid)}")
    [(key, entry)] = value.items()
    key = choose(f"key of {name}", key, valid)
    if not isinstance(entry, str) or not entry:
        raise BadInput(f"the {key} of {name} must be text in quotes, not {entry!r}")
    if key == "pattern":
        try:
            re.compile(entry)
        except re.error as error:
            raise BadInput(
                f"the pattern of {name}, '{entry}', is not a regular expression: {error}"
            ) from None
    return key, entry


def _groups(name: str, value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        kind, key = _only_entry(name, value, ["pattern", "column"])
        return {"groups": kind, "group_key": key}
    if canonical(value) in _GROUPINGS:
        return {"groups": canonical(value)}
    return {"groups": "column", "group_key": _text(name, value)[name]}


def _class_from(name: str, value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return {"class_from": "pattern", "class_pattern": _only_entry(name, value, ["pattern"])[1]}
    return _keyword("folder", "name", filename="name", file_name="name")(name, value)


def _classes(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping | list | tuple) or not value:
        raise BadInput("classes must be a list of names, or a mapping such as {1: polyp, 2: ulcer}")
    listed = [
        _text("a class", item)["a class"]
        for item in (value.values() if isinstance(value, Mapping) else value)
    ]
    keys = [label_key(key) for key in value]
    if len(set(keys)) < len(keys):
        raise BadInput(f"classes names something twice: {', '.join(keys)}")
    names = tuple(sorted(zip(keys, listed, strict=True))) if isinstance(value, Mapping) else ()
    if names and all(key.isdigit() for key in keys):
        listed = [item for _, item in sorted(names, key=lambda pair: int(pair[0]))]
    lesions = {label_key(item): item for item in listed if label_key(item).strip("_") != "background"}
    if not lesions:
        raise BadInput("classes names nothing but the background")
    return {"classes": tuple(lesions.values()), "names": names}


def _ignore(name: str, value: object) -> dict[str, Any]:
    return {name: tuple(sorted(map(label_key, value if isinstance(value, list | tuple) else [value])))}


_PARSERS: dict[str, Parser] = {
    "groups": _groups,
    "near_duplicates": _flag,
    "split": _keyword("original", "random", keep="original", given="original", official="original"),
    "unlabelled": _keyword("error", "skip", "empty", normal="empty"),
    "images": _text,
    "masks": _text,
    "mask_values": _keyword("auto", "binary", "nonzero", "index", "colour", color="colour"),
    "classes": _classes,
    "ignore": _ignore,
    "class_from": _class_from,
    "overlapping": _flag,
    "crop_borders": _flag,
    "exif": _flag,
    "category": _text,
    "include_train_good": _flag,
}
COMMON = ("groups", "near_duplicates", "crop_borders", "exif")
