"""The rows of a CSV file as spreadsheets save it: any usual separator, blank rows, lines above the header."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS, HEADER_WITHIN_LETTERS = 50, 100_000


def rows_from_header(text: str, is_header: Callable[[list[str]], bool]) -> list[tuple[int, list[str]]]:
    """The header and the rows after it, trimmed and with their line numbers. Empty if there is no header.

    The separator is the one that gives a header. Raises csv.Error.
    """
    for separator in SEPARATORS:
        skipped = None
        with suppress(csv.Error):  # split in the wrong places, a file may not be CSV at all
            top = islice(_rows(text[:HEADER_WITHIN_LETTERS], separator), HEADER_WITHIN_ROWS)
            skipped = next((place for place, (_, cells) in enumerate(top) if is_header(cells)), None)
        if skipped is not None:
            return list(islice(_rows(text, separator), skipped, None))
    return []


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise csv.Error(f"{error}, at line {reader.line_num}") from None
