"""Every pair of a dataset's leading entries, compared on the runs that both have finished."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from math import isfinite
from typing import NamedTuple

import numpy as np
import pandas as pd

from orchestrator.aggregate.results import split_sizes
from orchestrator.aggregate.stats.paired import Array, Difference, bootstrap, holm, paired_t
from orchestrator.aggregate.study import Entry, Study

MOST_COMPARED = 20
Place = tuple[int, int]  # fold, seed
Pair = tuple[Entry, Entry]


class Comparison(NamedTuple):
    """`first` minus `second`. Each p is Holm-adjusted over the dataset's pairs."""

    first: Entry
    second: Entry
    pairs: int  # of runs
    over_folds: bool
    runs: Difference  # Nadeau and Bengio's test over folds, or the paired t-test over seeds
    items: Difference | None  # the bootstrap over test groups, where runs kept a score per item
    same_split: bool


class _Items:
    """Runs' scores per test item, with items and groups numbered across the dataset."""

    def __init__(self, study: Study, dataset: str, entries: Sequence[Entry]) -> None:
        cells = [(entry, outcome) for entry in entries for outcome in study.cells(entry, dataset)]
        frames = study.records.item_scores([outcome for _, outcome in cells], study.primary)
        kept = [(*cell, frame) for cell, frame in zip(cells, frames, strict=True) if frame is not None]
        self.runs: dict[tuple[Entry, Place], tuple[np.ndarray, np.ndarray, Array]] = {}
        self.groups = 0
        if not kept:
            return
        whole = pd.concat([frame for *_, frame in kept], ignore_index=True)
        items = pd.factorize(whole["item"], sort=True)[0]
        groups = pd.factorize(whole["group"], sort=True)[0]
        groups = np.where(groups < 0, groups.max(initial=0) + 1 + items, groups)  # ungrouped: on its own
        self.groups = int(groups.max(initial=0)) + 1
        scores, start = whole["score"].to_numpy(dtype=float), 0
        for entry, outcome, frame in kept:
            rows = start + np.argsort(items[start : start + len(frame)], kind="stable")
            self.runs[entry, (outcome.cell.fold, outcome.cell.seed)] = items[rows], groups[rows], scores[rows]
            start += len(frame)

    def cover(self, pair: Pair, places: Sequence[Place]) -> bool:
        return bool(places) and all((entry, place) in self.runs for entry in pair for place in places)

    def match(self, pair: Pair, places: Sequence[Place]) -> bool:
        return all(np.array_equal(self.runs[pair[0], at][0], self.runs[pair[1], at][0]) for at in places)

    def by_group(self, pair: Pair, places: Sequence[Place]) -> tuple[Array, Array]:
        """Weighted so that the overall mean is the tables': over items, then seeds, then folds."""
        sums, weights = np.zeros(self.groups), np.zeros(self.groups)
        folds = [fold for fold, _ in places]
        for place in places:
            _, groups, first = self.runs[pair[0], place]
            differences = first - self.runs[pair[1], place][2]
            usable = np.isfinite(differences)
            weight = 1 / (max(usable.sum(), 1) * folds.count(place[0]))
            sums += weight * np.bincount(groups[usable], differences[usable], self.groups)
            weights += weight * np.bincount(groups[usable], minlength=self.groups)
        return sums, weights


def compare(study: Study) -> dict[str, list[Comparison]]:
    """For each dataset, on the primary metric. `first` is always the entry with the better mean."""
    if not study.metrics:
        return {}
    values: dict[str, dict[Entry, dict[Place, float]]] = defaultdict(lambda: defaultdict(dict))
    columns = ["dataset", "eval_dataset", "model", "variant", "fold", "seed", study.primary]
    for dataset, target, model, variant, fold, seed, value in study.runs[columns].itertuples(False, None):
        if dataset == target and isfinite(value):
            values[dataset][Entry(model, variant)][fold, seed] = value
    return {dataset: _compare_on(study, dataset, values[dataset]) for dataset in study.datasets}


def _compare_on(study: Study, dataset: str, values: dict[Entry, dict[Place, float]]) -> list[Comparison]:
    leaders = list(study.means(dataset))[:MOST_COMPARED]
    if len(leaders) < 2:
        return []
    items = _Items(study, dataset, leaders)
    found: list[Comparison] = []
    resampled = {}
    for pair in combinations(leaders, 2):
        first, second = values[pair[0]], values[pair[1]]
        places = sorted(first.keys() & second.keys())
        folds = [study.folds(entry, dataset) for entry in pair]
        covered = items.cover(pair, places)
        # A CSV does not say how many folds there were, so there a lower count means missing runs.
        same_split = (folds[0] == folds[1] or not study.outcomes) and (
            not covered or items.match(pair, places)
        )
        if not same_split:
            places = []
        elif covered:
            resampled[len(found)] = items.by_group(pair, places)
        over_folds = max(folds) > 1
        units = defaultdict(list)
        for place in places:
            units[place[0] if over_folds else place[1]].append(first[place] - second[place])
        differences = np.array([sum(unit) / len(unit) for unit in units.values()])
        overlap = _overlap(study, pair[0], dataset, max(folds)) if over_folds else 0.0
        found.append(
            Comparison(*pair, len(places), over_folds, paired_t(differences, overlap), None, same_split)
        )
    by_items = {}
    if resampled:
        tests = bootstrap(*(np.column_stack(part) for part in zip(*resampled.values(), strict=True)))
        by_items = dict(zip(resampled, _adjusted(tests), strict=True))
    by_runs = _adjusted([comparison.runs for comparison in found])
    return [each._replace(runs=by_runs[at], items=by_items.get(at)) for at, each in enumerate(found)]


def _adjusted(tests: Sequence[Difference]) -> list[Difference]:
    return [test._replace(p=p) for test, p in zip(tests, holm([test.p for test in tests]), strict=True)]


def _overlap(study: Study, entry: Entry, dataset: str, folds: int) -> float:
    """Test size ÷ training size, as the cells noted them or as plain k-fold has them."""
    notes = [split_sizes(outcome) for outcome in study.cells(entry, dataset)]
    test, train = (sum(note.get(size, 0) for note in notes) for size in ("n_test", "n_train"))
    return max(test / train if train else 0.0, 1 / (folds - 1))
