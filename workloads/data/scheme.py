"""One reading for all of a dataset's masks: its classes, and what marks each of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.aggregate.wording import listing
from orchestrator.contract import BadInput
from workloads.data.masks import BRIGHT, FAINT, WHITE, Look
from workloads.data.options import Options, label_key
from workloads.data.samples import BACKGROUND, Finding, ImageDataset, refusal
from workloads.data.tree import natural

MAX_CLASSES = 254
MAX_UNNAMED_CLASSES = 32
_RESERVED = (BACKGROUND, "_background_", "__background__", "__ignore__")
_SETTLE = "set `mask_values: binary` for one class with soft edges, or `nonzero` for numbered objects"


@dataclass(frozen=True)
class Scheme:
    reading: str  # binary, nonzero, index or colour; or labels, where files and shapes name their class
    classes: tuple[str, ...]
    meanings: Mapping[str, int | None] = field(
        default_factory=dict
    )  # label or value: class; None: background
    overlapping: bool = False


def value_key(value: int, reading: str) -> str:
    return f"#{value:06x}" if reading == "colour" else str(value)


def needs_looks(dataset: ImageDataset) -> bool:
    """Whether the classes depend on what the masks' pixels hold."""
    options = dataset.options
    return (
        not dataset.labels
        and options.mask_values not in ("binary", "nonzero")
        and dataset.layout != "labelme"
    )


def choose_scheme(
    dataset: ImageDataset, looks: Sequence[Look], *, overlaps: bool, unused: Collection[str]
) -> Scheme:
    """`overlaps`: two classes were seen on one pixel. `unused`: labels that were seen to mark nothing."""
    options = dataset.options
    overlapping = overlaps if options.overlapping is None else options.overlapping
    if dataset.labels:
        keys = {label_key(label): label for label in sorted(dataset.labels, reverse=True)}
        found = {key: keys[key] for key in sorted(keys, key=natural)}
        names = dict(options.names) or {label_key(name): name for name in options.classes}
        return _scheme(dataset, "labels", found, names, {*_RESERVED, *unused} - names.keys(), overlapping)
    reading = (
        _reading(dataset, looks) if needs_looks(dataset) else options.mask_values.replace("auto", "binary")
    )
    if reading in ("binary", "nonzero"):
        return Scheme(reading, options.classes[:1] or ("lesion",))
    values = sorted({value for look in looks for value in _values(look, reading)})
    found = {value_key(value, reading): value_key(value, reading) for value in values}
    names = dict(options.names) or {str(value): name for value, name in enumerate(options.classes, 1)}
    zero = value_key(0, reading)
    if not names:
        _check_unnamed(dataset, looks, found.keys() - {*options.ignore}, reading)
    elif reading == "colour":
        names = {
            value_key(int(key) * 0x010101, reading) if key.isdigit() and options.names else key: name
            for key, name in names.items()
        }
    if zero in names:
        found[zero] = zero
    return _scheme(dataset, reading, found, names, set(), overlapping)


def _scheme(
    dataset: ImageDataset,
    reading: str,
    found: dict[str, str],
    names: dict[str, str],
    blank: set[str],
    overlapping: bool,
) -> Scheme:
    options, name = dataset.options, dataset.spec.name
    blank = (
        blank | set(options.ignore) | {key for key, given in names.items() if label_key(given) in _RESERVED}
    )
    names = {key: given for key, given in (names or found).items() if key not in blank}
    if strangers := [found[key] for key in found if key not in names and key not in blank]:
        raise BadInput(
            f"dataset '{name}': its masks hold {listing(strangers, 20)}, which `classes` does not name. "
            "Write `classes: {VALUE: NAME, ...}`, or list them under `ignore`."
        )
    classes = options.classes or tuple(names.values())
    if len(classes) > MAX_CLASSES:
        raise BadInput(f"dataset '{name}' has {len(classes)} classes; the limit is {MAX_CLASSES}")
    order = [label_key(one) for one in classes]
    meanings = {key: order.index(label_key(given)) for key, given in names.items()}
    return Scheme(reading, classes, {**dict.fromkeys(blank), **meanings}, overlapping and len(classes) > 1)


def _values(look: Look, reading: str) -> set[int]:
    if reading == "index" or look.kind == "colour":
        return set(look.values)
    if look.kind == "palette":
        return {colour for _, colour in look.palette} - {0}
    return {value * 0x010101 for value in look.values}


def _reading(dataset: ImageDataset, looks: Sequence[Look]) -> str:
    options = dataset.options
    if any(max(look.labels, default=0) >= BRIGHT for look in looks):
        looks = [look for look in looks if not look.speckled]
    coloured = any(look.kind == "colour" for look in looks) or any(key[0] == "#" for key, _ in options.names)
    reading = "colour" if coloured or _palettes_disagree(looks) else "index"
    if options.mask_values != "auto":
        reading = options.mask_values
    elif _is_binary(looks, reading, options):
        return "binary"
    reason = (
        "several classes in a JPEG mask, whose values are not exact; use PNG, or set `mask_values: binary`"
    )
    problems = [Finding(look.path, reason) for look in looks if look.lossy]
    if reading == "index":
        reason = "a colour mask, where `mask_values: index` expects numbers"
        problems += [Finding(look.path, reason) for look in looks if look.kind == "colour"]
    if problems:
        raise refusal(dataset.spec.name, problems)
    return reading


def _is_binary(looks: Sequence[Look], reading: str, options: Options) -> bool:
    if len(options.classes) > 1 or any(key in ("0", "#000000") for key, _ in options.names):
        return False
    marks = [
        _values(look, reading)
        if look.kind == "palette"
        else {
            WHITE if reading == "colour" and look.kind == "grey" and value == 255 else value
            for value in look.labels
        }
        for look in looks
    ]
    labels = set().union(*marks)
    blank = {*options.ignore, *(key for key, name in options.names if label_key(name) in _RESERVED)}
    if blank & {value_key(value, reading) for value in labels}:
        return False
    if any(look.smudged for look in looks) and all(value < FAINT or value == 255 for value in labels):
        return True
    # Masks of 0 and 1 may be mixed with masks of 0 and 255.
    return len(labels) <= 1 or (labels in ({1, 255}, {1, WHITE}) and all(len(mark) < 2 for mark in marks))


def _palettes_disagree(looks: Sequence[Look]) -> bool:
    """Each file then has a palette of its own, and only the colours are shared."""
    colours = defaultdict(set)
    for index, colour in {entry for look in looks for entry in look.palette}:
        colours[index].add(colour)
    black_elsewhere = any(0 in seen for index, seen in colours.items() if index) and 0 not in colours.get(
        0, {0}
    )
    return black_elsewhere or any(len(seen) > 1 for seen in colours.values())


def _check_unnamed(dataset: ImageDataset, looks: Sequence[Look], keys: set[str], reading: str) -> None:
    """Refuse to guess where the values found may not be the classes."""
    start = f"dataset '{dataset.spec.name}': "
    shown = ", ".join(sorted(keys, key=natural)[:8])
    if len(keys) > MAX_UNNAMED_CLASSES:
        most = max(looks, key=lambda look: len(look.values)).path
        raise BadInput(
            f"{start}its masks hold over {MAX_UNNAMED_CLASSES} values (see {most}). "
            f"Name them in `classes`, or {_SETTLE}."
        )
    if (
        reading == "index"
        and "255" in keys
        and len(keys) > 1
        and all(int(key) < FAINT for key in keys - {"255"})
    ):
        example = next(look.path for look in looks if 255 in look.values)
        raise BadInput(
            f"{start}its masks hold {shown}, and 255 may be a class or mark unlabelled pixels "
            f"(see {example}). Set `ignore: [255]` to count it as background, "
            "or name every value in `classes`."
        )
    has_zero = (
        any(colour == 0 for _, colour in look.palette)
        if look.kind == "palette" and reading == "colour"
        else look.has_zero
        for look in looks
    )
    if looks and not dataset.options.ignore and not any(has_zero):
        raise BadInput(
            f"{start}its masks hold {shown} and never 0. Say which is the background with `ignore: [VALUE]`."
        )
