"""Whether families of models differ. Each model counts once, by its mean."""

from collections import defaultdict
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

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
        rounding = 1e-9 * np.ptp(np.concatenate(groups))
        if sum(len(group) > 1 for group in groups) < 2 or all(np.ptp(group) <= rounding for group in groups):
            return Anova()
        from scipy import stats

        residuals = np.concatenate([group - group.mean() for group in groups])
        eta_squared = 1 - residuals.var() / np.concatenate(groups).var()
        # Two values are equally far from their median, which leaves Levene's test nothing to judge by.
        varied = min(map(len, groups)) > 2 and any(
            np.ptp(abs(g - np.median(g))) > 1e-9 * np.ptp(g) for g in groups
        )
        levene = stats.levene(*groups).pvalue if varied else nan
        return Anova(
            *map(float, (*stats.f_oneway(*groups), eta_squared, stats.shapiro(residuals).pvalue, levene))
        )

    def pair(self, first: str, second: str) -> FamilyPair:
        """Student's pooled t of first minus second, and Cohen's d of second minus first."""
        a, b = self.means[first], self.means[second]
        if min(len(a), len(b)) < 2 or not (np.ptp(a) or np.ptp(b)):
            return FamilyPair()
        from scipy import stats

        t, p = stats.ttest_ind_from_stats(a.mean(), a.std(ddof=1), len(a), b.mean(), b.std(ddof=1), len(b))
        d = (b.mean() - a.mean()) / ((a.var(ddof=1) + b.var(ddof=1)) / 2) ** 0.5
        return FamilyPair(float(t), float(p), float(d))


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
