"""Picks cells by name, or by `model=unet,fold=3`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from orchestrator.contract import BadInput, Cell, match_name, unknown
from orchestrator.planning.params import spell

FIELDS = ("workload", "kind", "model", "family", "dataset", "eval_dataset", "fold", "seed")
LISTED = 12


def select(cells: Sequence[Cell], text: str) -> list[Cell]:
    """Different keys must all match; a key given twice may match either value. Empty text picks all."""
    if not text.strip():
        return list(cells)
    named = [cell for cell in cells if text in (cell.id, cell.name, cell.prefix)]
    if named or "=" not in text or "/" in text.partition("=")[0]:
        return named or _by_prefix(cells, text)
    wanted: defaultdict[str, set[str]] = defaultdict(set)
    for part in re.split(r",(?=\s*\w+\s*=)", text):
        key, _, value = (piece.strip() for piece in part.partition("="))
        key = match_name(
            "key", key, dict.fromkeys([*FIELDS, *(name for cell in cells for name in cell.params)])
        )
        values = {_value(cell, key): None for cell in cells}
        wanted[key].add(
            next((v for v in values if _same_number(v, value)), None) or match_name(key, value, values)
        )
    chosen = [cell for cell in cells if all(_value(cell, key) in values for key, values in wanted.items())]
    if not chosen:
        raise BadInput(f"no cell matches all of '{text}'")
    return chosen


def select_one(cells: Sequence[Cell], text: str) -> Cell:
    first, *others = select(cells, text)
    if others:
        names = "".join(f"\n  {cell.name}" for cell in [first, *others][:LISTED])
        raise BadInput(f"'{text}' matches {len(others) + 1} cells. Name one of them, such as:{names}")
    return first


def _by_prefix(cells: Sequence[Cell], text: str) -> list[Cell]:
    if chosen := [cell for cell in cells if cell.id.startswith((f"{text.rstrip('/')}/", f"{text}-"))]:
        return chosen
    raise BadInput(str(unknown("cell", text, (cell.name for cell in cells))).partition(" Valid:")[0])


def _value(cell: Cell, key: str) -> str:
    return spell(getattr(cell, key) if key in FIELDS else cell.params.get(key, ""))


def _same_number(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return False
