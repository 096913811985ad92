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
from workloads.data.layouts.pair_folders import MASK_SUFFIX, holds_masks, is_images_folder
from workloads.data.layouts.source import Source, split_of
from workloads.data.samples import BadFile, Listing, Sample
from workloads.data.tree import Folder, fold, relative_ids, stem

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
    pictures = _Pictures(source.tree, headers)
    annotations: dict[Path, Path | None] = {}
    for path, header in headers.items():
        try:
            if "error" in header and (meant := pictures.closest(path, stem(path))):
                annotations |= dict.fromkeys(meant, path)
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
    annotations |= {path: None for path in pictures.all if path not in annotations}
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


class _Pictures:
    """The pictures that may be annotated: all but exported masks."""

    def __init__(self, tree: Folder, headers: dict[Path, _Header]) -> None:
        names = {fold(stem(path)) for path in headers}
        self.all = []
        for folder in tree.walk():
            exported = folder.name.endswith("_json") or folder.path / "label_names.txt" in folder.files
            annotated = any("labels" in headers.get(path, {}) for path in folder.files)
            if (
                not annotated
                and any(map(holds_masks, folder.parts[1:][-2:]))
                and not is_images_folder(folder)
            ):
                continue
            for path in folder.pictures:
                name = fold(stem(path))
                if not (exported and name in _EXPORTS) and (name in names or not MASK_SUFFIX.fullmatch(name)):
                    self.all.append(path)
        self.by_place = {fold(str(path)): path for path in self.all}
        self._beneath = defaultdict(list)
        for path in self.all:
            for parent in path.parents:
                self._beneath[parent, fold(stem(path))].append(path)

    def closest(self, annotation: Path, name: str) -> list[Path]:
        """The pictures of this name in the annotation's folder, or else in the nearest one around it."""
        found = next(
            filter(None, (self._beneath.get((parent, fold(name))) for parent in annotation.parents)), []
        )
        return [path for path in found if path.parent == annotation.parent] or found


def _image_of(path: Path, header: _Header, pictures: _Pictures) -> Path:
    """`imagePath` is often stale; then a picture of the same name, or the embedded one, serves."""
    written = Path(header["image"].replace("\\", "/"))
    found = pictures.closest(path, stem(path)) or pictures.closest(path, stem(written))
    beside = [one for one in found if one.parent == path.parent and fold(stem(one)) == fold(stem(path))]
    if exact := pictures.by_place.get(fold(os.path.normpath(path.parent / written))):
        if beside and exact not in beside:
            raise BadFile(path, "it lies beside one image and names another", f"{beside[0].name}, {written}")
        return exact
    if len(found) == 1:
        return found[0]
    if header["embedded"] and not beside:
        return path
    raise BadFile(path, "this annotation fits several images" if found else "missing image", header["image"])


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
