"""Numbers and lists in plain text, for reports and messages alike."""

from collections.abc import Iterable, Sequence


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` names."""
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines in which the cells stand in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
