"""Checks that a sheet holds runs, and gives them as results.csv has them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from orchestrator.aggregate.reading.numbers import read_numbers
from orchestrator.aggregate.reading.sheet import NEEDED, Sheet, read_sheet
from orchestrator.aggregate.results import COLUMNS, LABELS, RUN
from orchestrator.aggregate.wording import listing
from orchestrator.contract import BadInput

_WHOLE = re.compile(r"(?:(?:fold|seed)[ _-]?)?(-?\d{1,18})(?:[.,]0{1,2})?", re.IGNORECASE | re.ASCII)


class Results(NamedTuple):
    runs: pd.DataFrame
    planned: pd.DataFrame
    remark: str


def read_results(path: Path, workloads: Collection[str] = ()) -> Results:
    """Raises BadInput for anything that could be read in two ways."""
    sheet = read_sheet(path)
    if not {"fold", "seed"} & sheet.columns.keys():
        raise BadInput(f"{path} has neither a 'fold' nor a 'seed' column, so its rows are not runs. {NEEDED}")
    others = [name for name in sheet.columns if name not in LABELS]
    metrics = read_numbers(sheet, others)
    if not metrics:
        raise BadInput(f"{path} has no column of numbers to report on. {NEEDED}")
    labels = _labels(sheet, workloads)
    _refuse_doubles(sheet, labels)
    devices = {"latency_device": sheet.columns["latency_device"]} if "latency_device" in sheet.columns else {}
    runs = pd.DataFrame({name: labels[name] for name in COLUMNS} | metrics | devices)
    ignored = [name for name in others if name not in metrics and any(sheet.columns[name])]
    return Results(runs, _planned(runs), f"Ignored, as not numbers: {listing(ignored)}." * bool(ignored))


def _labels(sheet: Sheet, workloads: Collection[str]) -> dict[str, list[Any]]:
    blank = [""] * len(sheet.lines)
    labels: dict[str, list[Any]] = {name: sheet.columns.get(name, blank) for name in COLUMNS}
    for name in ("model", "dataset"):
        if "" in labels[name]:
            raise sheet.error(labels[name].index(""), f"the {name} is empty. Every row must be one run.")
    installed = {name.casefold(): name for name in workloads}
    labels["workload"] = [installed.get(name.casefold(), name) for name in labels["workload"]]
    labels["eval_dataset"] = [b or a for a, b in zip(labels["dataset"], labels["eval_dataset"], strict=True)]
    for name in ("fold", "seed"):
        labels[name] = [_whole(sheet, row, name, cell) for row, cell in enumerate(labels[name])]
    for names in (["workload"], ["model"], ["family"], ["dataset", "eval_dataset"]):
        spellings: dict[tuple[str, str], str] = {}
        for name in names:
            for row, (workload, cell) in enumerate(zip(labels["workload"], labels[name], strict=True)):
                if (first := spellings.setdefault((workload.casefold(), cell.casefold()), cell)) != cell:
                    raise sheet.error(row, f"the {name} {cell!r} is also spelt {first!r}. Use one spelling.")
    models = list(zip(labels["workload"], labels["model"], strict=True))
    families: dict[tuple[str, str], str] = {}
    for row, (model, family) in enumerate(zip(models, labels["family"], strict=True)):
        if family and families.setdefault(model, family) != family:
            raise sheet.error(row, f"{model[1]!r} is in two families, {families[model]!r} and {family!r}.")
    return labels | {"family": [families.get(model, "") for model in models]}


def _whole(sheet: Sheet, row: int, name: str, cell: str) -> int:
    if match := _WHOLE.fullmatch(cell or "0"):
        return int(match[1])
    raise sheet.error(row, f"the {name} is {cell!r}, not a whole number. Remove rows of means or totals.")


def _refuse_doubles(sheet: Sheet, labels: dict[str, list[Any]]) -> None:
    seen: dict[tuple[Any, ...], int] = {}
    for row, run in enumerate(zip(*(labels[name] for name in RUN), strict=True)):
        if (first := seen.setdefault(run, row)) != row:
            shown = ", ".join(f"{name} {labels[name][row]}" for name in ("model", "dataset", "fold", "seed"))
            advice = "Remove one, or tell the two apart by a 'seed' or 'variant' column."
            raise sheet.error(
                row, f"this duplicates the run on line {sheet.lines[first]} ({shown}). {advice}"
            )
    kinds = defaultdict(set)  # a blank beside numbers is a mean's row or a slip, not fold 0
    for name in ("fold", "seed"):
        for row, cell in enumerate(sheet.columns.get(name, ())):
            kinds[place := (name, *(labels[key][row] for key in RUN[:5]))].add(bool(cell))
            if len(kinds[place]) > 1:
                raise sheet.error(row, f"the {name} is empty in only some of this model's rows. Fill it in.")


def _planned(runs: pd.DataFrame) -> pd.DataFrame:
    """A model lacks a run if a fuller model on that dataset has all of its runs, and that one besides."""
    found: dict[tuple[str, ...], dict[tuple[str, ...], set[tuple[int, int]]]] = defaultdict(
        lambda: defaultdict(set)
    )
    for workload, model, variant, family, dataset, target, *place in runs[COLUMNS].itertuples(False, None):
        found[workload, dataset, target][model, variant, family].add((place[0], place[1]))
    rows = []
    for (workload, *datasets), entries in found.items():
        fullest = max(entries.values(), key=len)
        for entry, done in entries.items():
            expected = sorted(fullest if done < fullest else done)
            rows += [
                (workload, *entry, *datasets, *at, "done" if at in done else "missing") for at in expected
            ]
    return pd.DataFrame(rows, columns=[*COLUMNS, "state"])
