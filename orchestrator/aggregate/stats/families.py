"""Whether families of models differ. Each model counts once, by its mean."""

from collections import defaultdict
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from orchestrator.aggregate.stats.paired import Array
from orchestrator.aggregate.study import Study

ANOVA_COLUMNS = ["workload", "variant", "dataset", "metric", "f", "p", "eta_squared"]
ANOVA_COLUMNS += ["shapiro_p", "levene_p", "n_models", "n_families"]


class Anova(NamedTuple):
    """All NaN with too few models."""

    f: float = nan
    p: float = nan
    eta_squared: float = nan
    shapiro_p: float = nan  # of the residuals
    levene_p: float = nan  # about the medians


class FamilyPair(NamedTuple):
    t: float = nan
    p: float = nan
    d: float = nan


@dataclass(frozen=True)
class Families:
    """The models' means on one dataset, under one variant."""

    variant: str
    dataset: str
    means: dict[str, Array]

    def anova(self) -> Anova:
        groups = list(self.means.values())
        if sum(len(group) > 1 for group in groups) < 2 or not any(np.ptp(group) for group in groups):
            return Anova()
        from scipy.stats import shapiro

        residuals = np.concatenate([group - group.mean() for group in groups])
        levene = nan
        if min(map(len, groups)) > 2:
            levene = _one_way([abs(group - np.median(group)) for group in groups])[1]
        return Anova(*_one_way(groups), float(shapiro(residuals).pvalue), levene)

    def pair(self, first: str, second: str) -> FamilyPair:
        """Student's pooled t of first minus second, and Cohen's d of second minus first."""
        a, b = self.means[first], self.means[second]
        if min(len(a), len(b)) < 2 or not (np.ptp(a) or np.ptp(b)):
            return FamilyPair()
        freedom, gap = len(a) + len(b) - 2, a.mean() - b.mean()
        pooled = (len(a) * a.var() + len(b) * b.var()) / freedom
        t = gap / (pooled * (1 / len(a) + 1 / len(b))) ** 0.5
        d = -gap / ((a.var(ddof=1) + b.var(ddof=1)) / 2) ** 0.5
        return FamilyPair(float(t), float(2 * stdtr(freedom, -abs(t))), float(d))


def _one_way(groups: list[Array]) -> tuple[float, float, float]:
    values = np.concatenate(groups)
    within = sum(len(group) * group.var() for group in groups)
    between = sum(len(group) * (group.mean() - values.mean()) ** 2 for group in groups)
    if within <= 1e-18 * between:
        return nan, nan, nan
    freedom = len(groups) - 1, len(values) - len(groups)
    f = (between / freedom[0]) / (within / freedom[1])
    return float(f), float(fdtrc(*freedom, f)), float(between / (between + within))


def families(study: Study, metric: str) -> list[Families]:
    """One for each dataset and variant that has results from two families or more."""
    found = []
    for dataset in study.datasets:
        means = study.means(dataset, metric)
        variants: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for entry in study.entries_on(dataset):
            if entry in means and study.families[entry]:
                variants[entry.variant][study.families[entry]].append(means[entry])
        found += [
            Families(variant, dataset, {family: np.array(values) for family, values in groups.items()})
            for variant, groups in variants.items()
            if len(groups) > 1
        ]
    return found


def anova_frame(study: Study) -> pd.DataFrame:
    """What anova.csv holds."""
    rows = [
        (study.name, each.variant, each.dataset, metric, *each.anova(), sum(sizes), len(sizes))
        for metric in dict.fromkeys([study.basis, study.primary])
        for each in families(study, metric)
        for sizes in [[len(group) for group in each.means.values()]]
    ]
    return pd.DataFrame(rows, columns=ANOVA_COLUMNS)
