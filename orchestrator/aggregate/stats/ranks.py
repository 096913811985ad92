"""Comparison across datasets: wins, mean ranks, Friedman's test and Wilcoxon's."""

from dataclasses import dataclass
from itertools import combinations
from math import inf, nan

import numpy as np
import pandas as pd
from scipy.special import ndtr

from orchestrator.aggregate.stats.comparisons import MOST_COMPARED, Pair
from orchestrator.aggregate.stats.paired import ALPHA, Array, holm
from orchestrator.aggregate.study import Entry, Study

FEWEST_FOR_WILCOXON = 6  # with five datasets, even five wins give p = 0.0625


@dataclass(frozen=True)
class Ranking:
    """Entries are in order of mean rank, and each has a result on every one of `datasets`."""

    datasets: list[str]
    ranks: dict[Entry, float]
    wins: dict[Entry, int]  # a shared first place is nobody's win
    means: dict[Entry, float]
    chi_squared: float
    p: float
    wilcoxon: dict[Pair, float]  # Holm-adjusted; empty with too few datasets

    @property
    def critical_difference(self) -> float:
        """Nemenyi's."""
        from scipy.stats import studentized_range

        k = len(self.ranks)
        return float(
            studentized_range.ppf(1 - ALPHA, k, inf) * (k * (k + 1) / (12 * len(self.datasets))) ** 0.5
        )


def largest_block(means: dict[str, dict[Entry, float]]) -> tuple[list[Entry], list[str]]:
    """As many entries and datasets as can be had with no result missing."""
    covered: dict[Entry, set[str]] = {}
    for dataset, found in means.items():
        for entry in found:
            covered.setdefault(entry, set()).add(dataset)
    candidates = list(dict.fromkeys(map(frozenset, covered.values())))
    candidates = sorted(candidates, key=len, reverse=True)[:100]
    candidates += list(dict.fromkeys(a & b for a, b in combinations(candidates[:15], 2)))
    blocks = [
        ([entry for entry in covered if wanted <= covered[entry]], [name for name in means if name in wanted])
        for wanted in candidates
    ]
    usable = [(entries, datasets) for entries, datasets in blocks if len(entries) > 1 and len(datasets) > 1]
    return max(usable, key=lambda block: len(block[0]) * len(block[1]), default=([], []))


def rank(study: Study) -> Ranking | None:
    """On the primary metric. None without two entries that share two datasets."""
    means = {dataset: study.means(dataset) for dataset in study.datasets}
    entries, datasets = largest_block(means)
    if not entries:
        return None
    scores = np.array([[means[dataset][entry] for entry in entries] for dataset in datasets])
    # Means that differ only by the order of their additions are ties.
    losses = np.vectorize(lambda x: float(f"{x:.12g}"))(
        scores if study.lower_is_better(study.primary) else -scores
    )
    ranks = pd.DataFrame(losses).rank(axis=1).to_numpy()
    order = np.lexsort((losses.mean(axis=0), ranks.mean(axis=0)))
    pairs = list(combinations(order[:MOST_COMPARED], 2)) if len(datasets) >= FEWEST_FOR_WILCOXON else []
    adjusted = holm([_wilcoxon(losses[:, a] - losses[:, b]) for a, b in pairs])
    return Ranking(
        datasets,
        {entries[at]: float(ranks[:, at].mean()) for at in order},
        {entries[at]: int((ranks[:, at] == 1).sum()) for at in order},
        {entries[at]: float(scores[:, at].mean()) for at in order},
        *_friedman(ranks),
        {(entries[a], entries[b]): p for (a, b), p in zip(pairs, adjusted, strict=True)},
    )


def _friedman(ranks: Array) -> tuple[float, float]:
    """χ² and p. Two entries are left to Wilcoxon's test."""
    from scipy.stats import friedmanchisquare

    if ranks.shape[1] < 3 or not np.ptp(ranks):
        return nan, nan
    chi_squared, p = friedmanchisquare(*ranks.T)
    return float(chi_squared), float(p)


def _wilcoxon(differences: Array) -> float:
    """Two-sided, without the zero differences. Exact with ties too, where SciPy's takes seconds a pair."""
    differences = differences[differences != 0]
    doubled = (2 * pd.Series([float(f"{abs(x):.9g}") for x in differences], dtype=float).rank()).to_numpy(int)
    smaller = int(min(doubled[differences > 0].sum(), doubled[differences < 0].sum()))
    if len(doubled) > 50:
        return float(2 * ndtr((smaller - doubled.sum() / 2) / ((doubled**2).sum() / 4) ** 0.5))
    chance = np.zeros(doubled.sum() + 1)
    chance[0] = 1
    for step in doubled:
        chance = (chance + np.roll(chance, int(step))) / 2
    return min(1.0, float(2 * chance[: smaller + 1].sum()))
