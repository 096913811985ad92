"""A CSV file as spreadsheets save it: any of the usual separators, blank rows, lines above the header."""

from __future__ import annotations

import csv
import io
from collections.abc import Set
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from workloads.data.samples import BadFile
from workloads.data.tree import squeeze

HEADER_WITHIN = 30  # rows


class Table(NamedTuple):
    columns: list[str]  # squeezed
    rows: list[tuple[int, dict[str, str]]]  # with their line numbers


def read_table(path: Path, *required: Set[str]) -> Table | None:
    """None unless some row has a column from each of the `required` sets of squeezed names."""
    text = path.read_text("utf-8-sig", "surrogateescape")
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            headers = ([squeeze(cell) for cell in row] for row in islice(reader, HEADER_WITHIN))
            columns = next((row for row in headers if all(names & set(row) for names in required)), None)
        except csv.Error:
            continue
        if columns is None:
            continue
        rows = []
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[len(columns) :]):
                    raise BadFile(path, f"line {reader.line_num} has more cells than the header")
                cells += [""] * (len(columns) - len(cells))
                if any(cells) and list(map(squeeze, cells)) != columns:
                    rows.append((reader.line_num, dict(zip(columns, cells, strict=False))))
        except csv.Error as error:
            raise BadFile(path, f"line {reader.line_num} is not valid CSV", str(error)) from None
        return Table(columns, rows)
    return None
