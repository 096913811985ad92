"""Numbers with a decimal point or comma, thousands marks or a percent sign."""

import re
from collections.abc import Sequence
from math import nan

from orchestrator.aggregate.reading.sheet import Sheet

_ABSENT = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—", "#div/0!", "#num!"}
_TRUTHS = {"true": "1", "false": "0"}
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(inf(inity)?|((\d+|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?)",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can read it."""
    text = re.sub(r"\s", " ", cell.lower()).replace("−", "-").replace("’", "'")
    if text in _ABSENT:
        return dict.fromkeys(_SPELLINGS, nan)
    digits = _TRUTHS.get(text, text).removesuffix("%").rstrip()
    return {
        mark: _fraction(float(re.sub(rf"[^\w+{mark}-]", "", digits).replace(",", ".")), text.endswith("%"))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(digits)
    }


def _fraction(value: float, is_percentage: bool) -> float:
    return float(f"{value / 100:.15g}") if is_percentage else value


def read_numbers(sheet: Sheet, names: Sequence[str]) -> dict[str, list[float]]:
    """Those of the columns that hold numbers. A column without any is left out; a mixed one is an error."""
    known = {cell: _readings(cell) for name in names for cell in set(sheet.columns[name])}
    numeric = [n for n in names if any(known[c] and c.lower() not in _ABSENT for c in sheet.columns[n])]
    marks = {
        mark
        for name in numeric
        for cell in sheet.columns[name]
        if len(known[cell]) == 1
        for mark in known[cell]
    }

    def value(name: str, row: int, cell: str) -> float:
        readings = known[cell]
        if not readings:
            advice = "Correct it, or leave the cell empty if the run has no value."
            raise sheet.error(row, f"{name} is {cell!r}, which is not a number. {advice}")
        found = next(iter(readings.values()))
        if len(readings) == 2 and abs(readings["."] - readings[","]) > 0:
            # 1,234 or 1.234: only a mark that the rest of the file uses for decimals is taken as one.
            mark = "," if "," in cell else "."
            if (marks or {"."}) != {mark}:
                advice = "Save the numbers without thousands separators, and with one decimal mark."
                raise sheet.error(
                    row, f"{name} is {cell!r}, where '{mark}' may mark thousands or decimals. {advice}"
                )
            found = readings[mark]
        return _fraction(found, name in sheet.percentages and not cell.endswith("%"))

    return {
        name: [value(name, row, cell) for row, cell in enumerate(sheet.columns[name])] for name in numeric
    }
