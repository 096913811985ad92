"""A dataset's summary as text for the terminal."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import Any

from orchestrator.aggregate.wording import count

EXAMPLES = 3


def describe(summary: Mapping[str, Any]) -> str:
    samples = summary["samples"]
    widths, heights = ([sample[side] for sample in samples] for side in ("width", "height"))
    areas = [sample["area"] for sample in samples if sample["area"]]
    largest = max(Counter(sample["group"] for sample in samples).values())
    rows = [
        ("Layout", summary["layout"]),
        ("Images", f"{len(samples)}, {_span(widths)} wide and {_span(heights)} high"),
        ("Categories", _tally(summary["categories"])),
        ("Own split", _tally(Counter(sample["split"] for sample in samples if sample["split"]))),
        ("Classes", f"{len(summary['classes'])}" + (", which may overlap" if summary["overlapping"] else "")),
        *(("", _class_line(name, samples)) for name in summary["classes"]),
        ("Lesion area", f"{min(areas):.2%} to {max(areas):.1%} of the image, median {median(areas):.1%}"),
        ("Empty masks", _some(summary["empty"])),
        ("Duplicates", _some(" = ".join(ids) for ids in summary["duplicates"])),
        (
            "Near-duplicates",
            _some(" ~ ".join(ids) for ids in summary["near_duplicates"])
            if summary["near_duplicates"]
            else "",
        ),
        ("Groups", f"{summary['groups']}, the largest of {count(largest, 'image')}"),
        *(
            (
                "Vanishing masks" if style == "gan" else "",
                f"at {lost['size']} px ({style}): {_some(lost['ids'])}",
            )
            for style, lost in summary["vanishing"].items()
        ),
        ("Skipped files", str(len(summary["skipped"]) or "none")),
        *(("", line) for line in _skipped_lines(summary["skipped"])),
        ("Contact sheet", summary["contact_sheet"]),
    ]
    return "\n".join(f"{label:<17}{text}" for label, text in rows if text)


def _class_line(name: str, samples: list[dict[str, Any]]) -> str:
    shares = [one["pixels"][name] / (one["width"] * one["height"]) for one in samples if one["pixels"][name]]
    return f"{name}: in {len(shares)} of the images" + (
        f", median area {median(shares):.1%}" if shares else ""
    )


def _skipped_lines(skipped: list[dict[str, str]]) -> list[str]:
    by_reason = defaultdict(list)
    for entry in skipped:
        by_reason[entry["reason"]].append(entry["path"])
    return [f"{reason}: {_some(paths, 1)}" for reason, paths in by_reason.items()]


def _some(items: Iterable[str], shown: int = EXAMPLES) -> str:
    names = list(items)
    return (
        f"{len(names)} ({'; '.join(names[:shown])}{'; ...' if len(names) > shown else ''})"
        if names
        else "none"
    )


def _span(values: list[int]) -> str:
    return f"{min(values)} px" if min(values) == max(values) else f"{min(values)} to {max(values)} px"


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())
