"""A CSV of results as columns of text."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from orchestrator.aggregate.output.text import FORMULA
from orchestrator.aggregate.reading.rows import rows_from_header
from orchestrator.contract import BadInput

NEEDED = "A results file needs the columns model, dataset, fold or seed, and a metric."
_PERCENT = re.compile(r"\s*[(\[]%[)\]]$")


@dataclass(frozen=True)
class Sheet:
    """Cells as trimmed text, by column. Headings are in lower case, with underscores for spaces."""

    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    percentages: set[str]  # columns whose heading ended in (%)

    def error(self, row: int, message: str) -> BadInput:
        return BadInput(f"{self.path}, line {self.lines[row]}: {message}")


def _heading(cell: str) -> str:
    return re.sub(r"\s+", "_", _PERCENT.sub("", cell).lower())


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _table(path: Path, text: str) -> list[tuple[int, list[str]]]:
    """The header and what follows it."""
    if rows := rows_from_header(text, lambda cells: {"model", "dataset"} <= set(map(_heading, cells))):
        return [(line, list(map(_unguarded, cells))) for line, cells in rows]
    first = text.strip().partition("\n")[0][:200].strip()
    found = (
        f"has no header with both 'model' and 'dataset'; it starts with {first!r}" if first else "is empty"
    )
    raise BadInput(f"{path} {found}. {NEEDED}")


def read_sheet(path: Path) -> Sheet:
    try:
        (_, header), *rows = _table(path, normalize("NFC", path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except csv.Error as error:
        raise BadInput(f"{path} is not valid CSV: {error}. Is a quotation mark left open?") from error
    names = [_heading(cell) for cell in header]
    if doubled := [name for name, times in Counter(names).items() if name and times > 1]:
        raise BadInput(f"{path} has two columns named '{doubled[0]}'. Rename or remove one.")
    named = [place for place, name in enumerate(names) if name]
    width = named[-1] + 1
    rows = [
        (line, cells) for line, cells in rows if cells[:width] != header[:width]
    ]  # files joined end to end
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            hint = " Put numbers with decimal commas in quotation marks." * (len(cells) > width)
            raise BadInput(
                f"{path}, line {line}: the header has {width} cells, but this has {len(cells)}.{hint}"
            )
    if not rows:
        raise BadInput(f"{path} has a header but no runs.")
    columns = {names[place]: [cells[place] for _, cells in rows] for place in named}
    percentages = {_heading(cell) for cell in header if _PERCENT.search(cell)}
    return Sheet(path, [line for line, _ in rows], columns, percentages)
