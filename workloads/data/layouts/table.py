"""A CSV file that describes a dataset."""

from __future__ import annotations

import csv
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from orchestrator.aggregate.reading.rows import rows_from_header
from workloads.data.samples import BadFile
from workloads.data.tree import squeeze


class Table(NamedTuple):
    columns: list[str]  # squeezed
    rows: list[tuple[int, dict[str, str]]]  # with their line numbers


def read_table(path: Path, *required: Set[str]) -> Table | None:
    """None unless some row has a column from each of the `required` sets of squeezed names."""

    def is_header(cells: list[str]) -> bool:
        return all(names & set(map(squeeze, cells)) for names in required)

    try:
        found = rows_from_header(path.read_text("utf-8-sig", "surrogateescape"), is_header)
    except csv.Error as error:
        raise BadFile(path, "not valid CSV", str(error)) from None
    if not found:
        return None
    columns, rows = [squeeze(cell) for cell in found[0][1]], []
    for line, cells in found[1:]:
        if any(cells[len(columns) :]):
            raise BadFile(path, f"line {line} has more cells than the header")
        cells += [""] * (len(columns) - len(cells))
        if list(map(squeeze, cells)) != columns:  # files joined end to end repeat it
            rows.append((line, dict(zip(columns, cells, strict=False))))
    return Table(columns, rows)
