"""A JSON file per image, from LabelMe, AnyLabeling or X-AnyLabeling."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypedDict

from orchestrator.contract import fingerprint
from workloads.data.layouts.labelling import class_of, is_normal
from workloads.data.layouts.pair_folders import MASK_SUFFIX, holds_masks
from workloads.data.layouts.source import Source, split_of
from workloads.data.samples import BadFile, Listing, Sample
from workloads.data.tree import fold, relative_ids, stem

_EXPORTS = {"img", "label", "label_viz"}  # what LabelMe's export writes into a folder of its own


class _Header(TypedDict, total=False):
    """Empty for a JSON file that is no annotation."""

    image: str
    embedded: bool
    labels: list[str]
    error: str


def read_annotation(path: Path) -> dict[str, Any] | None:
    """None for JSON of another kind."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadFile(path, "not valid JSON in UTF-8", str(error)) from None
    if not isinstance(content, dict) or "shapes" not in content:
        return None
    shapes = content["shapes"]
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) for shape in shapes):
        raise BadFile(path, "`shapes` is not a list of shapes")
    if any(shape.get("label") is None or not str(shape["label"]).strip() for shape in shapes):
        raise BadFile(path, "a shape has no label")
    return content


def looks_like(source: Source) -> bool:
    return any("labels" in header for header in _headers(source).values())


def read(source: Source) -> Listing:
    listing, headers = Listing(), _headers(source)
    pictures = defaultdict(list)
    for folder in source.tree.walk():
        exported = any(path.name == "label_names.txt" for path in folder.files) or folder.name.endswith(
            "_json"
        )
        annotated = any("labels" in headers.get(path, {}) for path in folder.files)
        masks = (
            not annotated and any(map(holds_masks, folder.parts[1:][-2:])) and not folder.mentions("image")
        )
        for path in folder.pictures:
            name = fold(stem(path))
            if not (masks or (exported and name in _EXPORTS) or MASK_SUFFIX.fullmatch(name)):
                pictures[name].append(path)
    annotations: dict[Path, Path | None] = {}
    for path, header in headers.items():
        try:
            if "error" in header and fold(stem(path)) in pictures:
                annotations |= dict.fromkeys(_closest(path, pictures[fold(stem(path))]), path)
                raise BadFile(path, header["error"])
            if "labels" in header:
                image = _image_of(path, header, pictures)
                if (other := annotations.setdefault(image, path)) != path:
                    raise BadFile(path, "two annotations for one image", f"also {other}")
                listing.labels += header["labels"]
            else:
                listing.skip([path], header.get("error", "JSON with no `shapes`"))
        except BadFile as error:
            listing.problems.append(error.finding)
    if not annotations and not listing.problems:
        raise source.lacks("JSON files with `shapes`")
    annotations |= {path: None for paths in pictures.values() for path in paths if path not in annotations}
    for (image, annotation), name in zip(annotations.items(), relative_ids(annotations), strict=True):
        folders = name.split("/")[:-1]
        sample = Sample(name, image, annotation=annotation, split=split_of(folders))
        if annotation or (
            source.options.class_from and is_normal(class_of(image, folders, "", source.options))
        ):
            listing.samples.append(sample)
        else:
            listing.add_unlabelled(sample, source.options, "annotation")
    return listing


def _image_of(path: Path, header: _Header, pictures: dict[str, list[Path]]) -> Path:
    """`imagePath` is often stale, so a picture of the annotation's own name comes first."""
    written = Path(header["image"].replace("\\", "/"))
    same_name, named = pictures.get(fold(stem(path)), []), pictures.get(fold(stem(written)), [])
    pointed = fold(os.path.normpath(path.parent / written))
    exact = [picture for picture in named if fold(str(picture)) == pointed]
    beside = [picture for picture in same_name if picture.parent == path.parent]
    if exact and beside and exact[0] not in beside:
        raise BadFile(path, "it lies beside one image and names another", f"{beside[0].name}, {written}")
    found = exact or beside or _closest(path, same_name or named)
    if not (exact or beside) and header["embedded"] and len(found) != 1:
        return path
    if len(found) != 1:
        raise BadFile(
            path, "this annotation fits several images" if found else "missing image", header["image"]
        )
    return found[0]


def _closest(path: Path, pictures: list[Path]) -> list[Path]:
    shared = {picture: len(os.path.commonpath([path, picture])) for picture in pictures}
    return [picture for picture in pictures if shared[picture] == max(shared.values())]


def _headers(source: Source) -> dict[Path, _Header]:
    """Annotations may embed megabytes of picture, so what planning needs of them is cached."""
    paths = [path for path in source.tree.with_suffix(".json") if path.is_file()]
    if not paths:
        return {}
    digests = source.files.digests(paths)
    cached = source.files.cache / "annotations" / f"v1-{fingerprint(sorted(digests))}.json"
    if not cached.exists():
        cached.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=cached.parent, delete=False) as file:
            json.dump(dict(zip(digests, map(_header, paths), strict=True)), file)
        Path(file.name).replace(cached)
    by_digest = json.loads(cached.read_bytes())
    return {path: by_digest[digest] for path, digest in zip(paths, digests, strict=True)}


def _header(path: Path) -> _Header:
    try:
        content = read_annotation(path)
    except BadFile as error:
        return {"error": error.finding.reason}
    if content is None:
        return {}
    labels = sorted({str(shape["label"]).strip() for shape in content["shapes"]})
    return {
        "image": str(content.get("imagePath") or ""),
        "embedded": bool(content.get("imageData")),
        "labels": labels,
    }
