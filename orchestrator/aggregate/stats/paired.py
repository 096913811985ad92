"""Tests of the difference between two models that met the same test data."""

from math import isfinite, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from orchestrator.aggregate.stats.summary import margin

Array = NDArray[np.float64]
ALPHA = 0.05
RESAMPLES = 2000
FEWEST_GROUPS = 5


class Difference(NamedTuple):
    """`n` counts the folds, seeds or groups. `p` is NaN if they are too few or do not vary."""

    mean: float = nan
    low: float = nan
    high: float = nan
    p: float = nan
    n: int = 0
    constant: bool = False


def _student(mean: float, error: float, n: int) -> Difference:
    if error <= 1e-9 * abs(mean):  # rounding is all that varies
        return Difference(mean, n=n, constant=True)
    half = float(margin(error, n))
    return Difference(mean, mean - half, mean + half, float(2 * stdtr(n - 1, -abs(mean) / error)), n)


def paired_t(differences: Array, overlap: float = 0.0) -> Difference:
    """With `overlap` = test size ÷ training size, this is Nadeau and Bengio's test for folds."""
    n = len(differences)
    if n < 2:
        return Difference(float(differences[0]) if n else nan, n=n)
    return _student(float(differences.mean()), float(((1 / n + overlap) * differences.var(ddof=1)) ** 0.5), n)


def bootstrap(sums: Array, weights: Array) -> list[Difference]:
    """Resamples the groups of a test set, for many comparisons at once.

    Both arrays are (groups, comparisons): each group's weighted sum of differences, and its weight.
    The resamples give a standard error, which is read against Student's t. Counting resamples
    instead would be too confident with few groups, and too coarse for Holm's correction.
    """
    groups, generator = len(sums), np.random.default_rng(0)
    batch = max(1, 2_000_000 // groups)
    means = []
    with np.errstate(invalid="ignore", divide="ignore"):
        for start in range(0, RESAMPLES, batch):
            size = min(batch, RESAMPLES - start)
            drawn = generator.integers(groups, size=(size, groups)) + groups * np.arange(size)[:, None]
            times = np.bincount(drawn.ravel(), minlength=size * groups).reshape(size, groups).astype(float)
            means.append((times @ sums) / (times @ weights))
        observed = sums.sum(axis=0) / weights.sum(axis=0)
    found = []
    for mean, resampled, n in zip(observed, np.vstack(means).T, (weights > 0).sum(axis=0), strict=True):
        if n < FEWEST_GROUPS:
            found.append(Difference(float(mean), n=int(n)))
        else:
            found.append(_student(float(mean), float(np.nanstd(resampled) * (n / (n - 1)) ** 0.5), int(n)))
    return found


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjustment. NaN stands for a test that could not be made, and is not counted.

    statsmodels' runs the garbage collector at each call, which would add seconds to a report.
    """
    order = sorted((place for place, p in enumerate(p_values) if isfinite(p)), key=p_values.__getitem__)
    adjusted, highest = [nan] * len(p_values), 0.0
    for rank, place in enumerate(order):
        adjusted[place] = highest = min(1.0, max(highest, (len(order) - rank) * p_values[place]))
    return adjusted
