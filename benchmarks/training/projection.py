"""Turns the benchmark's rows into a table, and projects the hours of both whole grids from them."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.training.grid import GRIDS
from benchmarks.training.measure import Row

WAYS = ("plain", "tuned", "foldsweep")
CHECKPOINT_EVERY = 60  # seconds


def hours(row: Row, count: int, steps: int) -> float:
    """Of the device, for `count` cells. Only foldsweep is charged for start-up and checkpoints.

    A cell that starts up or saves is charged its whole share of the device, though its neighbours use it.
    """
    training = steps * row["ms"] / 1000 * (1 + row.get("checkpoint_seconds", 0) / CHECKPOINT_EVERY)
    return count * (training + row.get("start_up_seconds", 0) / row["at_once"]) / 3600


def best(rows: list[Row], study: str) -> tuple[Row, float]:
    """Each size of cell takes its cheapest row. Gives that of the longest cells, and the hours of all."""
    chosen = [min(rows, key=lambda row, cells=cells: hours(row, *cells)) for cells in GRIDS[study].cells]
    return chosen[0], sum(hours(row, *cells) for row, cells in zip(chosen, GRIDS[study].cells, strict=True))


def main(paths: list[str]) -> None:
    found = defaultdict(lambda: defaultdict(list))
    for path in paths:
        for row in map(json.loads, Path(path).read_text().splitlines()):
            found[row["device"], row["study"], row["model"]][row["way"].partition(",")[0]].append(row)
    totals = defaultdict(lambda: defaultdict(float))
    print("| Model | Plain | Tuned (processes) | Alone | Packed (cells) | Start-up, s | × plain | × tuned |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for (device, study, model), rows in found.items():
        if missing := [way for way in WAYS if not rows[way]]:
            print(f"| {study} `{model}` | not measured: {', '.join(missing)} |")
            continue
        (plain, tuned, ours), spent = zip(*(best(rows[way], study) for way in WAYS), strict=True)
        alone = min(row["ms"] for row in rows["foldsweep"] if row["at_once"] == 1)
        print(
            f"| {study} `{model}` | {plain['ms']:.1f} | {tuned['ms']:.1f} ({tuned['at_once']}) | {alone:.2f} "
            f"| {ours['ms']:.2f} ({ours['at_once']}) | {ours['start_up_seconds']:.0f} "
            f"| {spent[0] / spent[2]:.1f} | {spent[1] / spent[2]:.1f} |"
        )
        for name, value in (*zip(WAYS, spent, strict=True), ("models", 1)):
            totals[device, study][name] += value
    for (device, study), total in totals.items():
        plain, tuned, ours = (total[way] for way in WAYS)
        print(
            f"\n{study}, {total['models']:.0f} models, projected hours of one {device}: plain {plain:.1f}, "
            f"tuned {tuned:.1f}, foldsweep {ours:.1f} ({plain / ours:.1f}× plain, {tuned / ours:.1f}× tuned)"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
