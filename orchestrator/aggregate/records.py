"""The bulkier parts of cells' records, each read from the store once and only when asked for."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import isclose, nan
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
                path = self.artifacts([outcome], name)[0]
                if path and (frame := _item_scores(path, metric)) is not None:
                    # A metric such as AUC is no mean over items, so resampling them would not test it.
                    final = outcome.metrics.get(metric, nan)
                    return (
                        frame if isclose(frame["score"].mean(), final, rel_tol=1e-3, abs_tol=1e-9) else None
                    )
            return None

        return self._each(f"scores {metric}", outcomes, read)

    def _each(self, what: str, outcomes: Sequence[Outcome], read: Callable[[Outcome], T]) -> list[T]:
        unread = [outcome for outcome in outcomes if (what, id(outcome)) not in self._read]
        if len(unread) == 1:
            self._read[what, id(unread[0])] = read(unread[0])
        elif unread:
            with ThreadPoolExecutor(READERS) as pool:
                found = list(pool.map(read, unread))
            self._read.update({(what, id(each)): value for each, value in zip(unread, found, strict=True)})
        return [self._read[what, id(outcome)] for outcome in outcomes]


def _item_scores(path: Path, metric: str) -> pd.DataFrame | None:
    """None for a file in another format: a user's workload may have its own use for the name."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            table = file.read(["item", "group", metric], use_threads=False)
        items, scores = table["item"].to_numpy(), table[metric].to_numpy().astype(float)
    except (ArrowException, KeyError, ValueError):
        return None
    groups = table["group"].to_numpy() if "group" in table.column_names else items
    return pd.DataFrame({"item": items, "group": groups, "score": scores})
