"""The bulkier parts of cells' records, each read from the store once and only when asked for."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from orchestrator.contract import Attempt, Outcome, Point

T = TypeVar("T")
READERS = 8  # a store may be a bucket, where waiting is most of a read


class Records:
    def __init__(self) -> None:
        self._read: dict[tuple[str, int], Any] = {}

    def curves(self, outcomes: Sequence[Outcome]) -> list[Sequence[Point]]:
        return self._each("curves", outcomes, lambda outcome: outcome.stored.curves())

    def attempts(self, outcomes: Sequence[Outcome]) -> list[Sequence[Attempt]]:
        def read(outcome: Outcome) -> Sequence[Attempt]:
            return outcome.stored.attempts() if outcome.attempts or outcome.state == "done" else ()

        return self._each("attempts", outcomes, read)

    def artifacts(self, outcomes: Sequence[Outcome], name: str) -> list[Path | None]:
        return self._each(f"artifact {name}", outcomes, lambda outcome: outcome.stored.artifact(name))

    def input(self, outcome: Outcome, name: str) -> Path | None:
        return self._each(f"input {name}", [outcome], lambda outcome: outcome.stored.input(name))[0]

    def item_scores(self, outcomes: Sequence[Outcome], metric: str) -> list[pd.DataFrame | None]:
        """Each run's `item`, `group` and `score` for every test item, or None where it kept none."""

        def read(outcome: Outcome) -> pd.DataFrame | None:
            for name in ("scores.parquet", f"scores-{metric}.parquet"):
                if path := self.artifacts([outcome], name)[0]:
                    from pyarrow.parquet import ParquetFile

                    with ParquetFile(path) as file:
                        table = file.read(["item", "group", metric], use_threads=False)
                    if {"item", metric} <= set(table.column_names):
                        group = "group" if "group" in table.column_names else "item"
                        columns = {"item": "item", "group": group, "score": metric}
                        return pd.DataFrame({new: table[old].to_numpy() for new, old in columns.items()})
            return None

        return self._each(f"scores {metric}", outcomes, read)

    def _each(self, what: str, outcomes: Sequence[Outcome], read: Callable[[Outcome], T]) -> list[T]:
        unread = [outcome for outcome in outcomes if (what, id(outcome)) not in self._read]
        with ThreadPoolExecutor(READERS) as pool:
            found = pool.map(read, unread) if len(unread) > 1 else map(read, unread)
            self._read.update({(what, id(each)): value for each, value in zip(unread, found, strict=True)})
        return [self._read[what, id(outcome)] for outcome in outcomes]
