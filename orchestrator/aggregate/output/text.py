"""Tables as CSV and Markdown, with users' names kept as text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from math import isfinite, isnan

import pandas as pd

from orchestrator.aggregate.document import ABSENT, Table, Value
from orchestrator.aggregate.output.layout import is_numeric

# What a spreadsheet would run as a formula. Apostrophes count too, so that guarding can be undone.
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(cell: object) -> object:
    if isinstance(cell, str):
        return f"'{cell}" if FORMULA.match(cell) else cell
    return "" if isinstance(cell, float) and isnan(cell) else cell


def frame_csv(*parts: pd.DataFrame) -> str:
    """The parts have the same columns."""
    return csv_text([parts[0].columns, *(row for part in parts for row in part.itertuples(False, None))])


def table_csv(table: Table) -> str:
    """Numbers in the table's units, with further columns for SD and n."""
    columns: list[Sequence[object]] = []
    for place, heading in enumerate(table.columns):
        cells = [Value(cell) if isinstance(cell := row[place], str) else cell for row in table.rows]
        columns.append([str(heading), *map(_number_or_text, cells)])
        if any(isfinite(cell.sd) for cell in cells):
            columns.append([f"{heading} SD", *(float(f"{cell.sd:.10g}") for cell in cells)])
        if any(cell.n for cell in cells):
            columns.append([f"{heading} n", *(cell.n for cell in cells)])
    return csv_text(zip(*columns, strict=True))


def _number_or_text(cell: Value) -> float | str:
    if not isfinite(cell.number):
        return "" if cell.text == ABSENT else cell.text
    return int(cell.number) if cell.number == int(cell.number) else float(f"{cell.number:.10g}")


def table_markdown(table: Table) -> str:
    def cell_text(cell: object) -> str:
        if isinstance(cell, Value) and cell.bold:
            return f"**{_markdown(cell.text)}** {_markdown(cell.remark)}".rstrip()
        return _markdown(str(cell))

    rule = ["---:" if is_numeric(table, place) else ":---" for place in range(len(table.columns))]
    grid = [map(cell_text, table.columns), rule, *(map(cell_text, row) for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    return "\n\n".join(filter(None, [f"**{_markdown(table.title)}**", lines, _markdown(table.note)])) + "\n"


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
