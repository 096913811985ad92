"""The shape of a table, as the page and LaTeX both lay it out."""

from collections.abc import Sequence
from itertools import groupby

from orchestrator.aggregate.document import Column, Row, Table, Value


def headings(table: Table) -> list[Column]:
    return [Column(column) if isinstance(column, str) else column for column in table.columns]


def heading_groups(table: Table) -> list[tuple[str, int]]:
    """The upper row of headings with their widths, or nothing if there is none."""
    groups = [column.group for column in headings(table)]
    return [(group, len(list(same))) for group, same in groupby(groups)] if any(groups) else []


def is_numeric(table: Table, place: int) -> bool:
    return any(isinstance(row[place], Value) for row in table.rows)


def blocks(table: Table) -> list[Sequence[Row]]:
    """In a grouped table, only a block's first row shows its first cell."""
    if not table.grouped:
        return [table.rows]
    return [
        [[row[0] if place == 0 else "", *row[1:]] for place, row in enumerate(block)]
        for _, block in groupby(table.rows, key=lambda row: row[0])
    ]
