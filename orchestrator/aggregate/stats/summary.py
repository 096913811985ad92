"""Mean, SD and interval of each metric."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from orchestrator.aggregate.results import KEYS, metric_names

FIGURES = ["mean", "sd", "n", "n_folds", "n_seeds", "sd_seeds", "ci_low", "ci_high", "n_runs", "n_planned"]


def margin(standard_error: Any, n: Any) -> Any:
    """Half the width of Student's 95% interval. NaN below two values."""
    return stdtrit(np.where(n > 1, n - 1, np.nan), 0.975) * standard_error


def summarise(runs: pd.DataFrame, planned: pd.DataFrame) -> pd.DataFrame:
    """What summary.csv holds. Values that are not finite are left out, and the counts show it.

    Where several folds were planned, seeds are averaged within each fold and the spread is over the
    folds, even while only one has finished. Otherwise the spread is over the seeds.
    """
    metrics = metric_names(runs)
    values = runs[metrics].to_numpy(dtype=float)
    rows, columns = np.nonzero(np.isfinite(values))
    if not len(rows):
        return pd.DataFrame(columns=[*KEYS, "metric", *FIGURES])
    group = runs.groupby(KEYS, sort=False).ngroup().to_numpy()
    long = pd.DataFrame(
        {
            "group": group[rows],
            "metric": columns,
            "fold": runs["fold"].to_numpy()[rows],
            "seed": runs["seed"].to_numpy()[rows],
            "value": values[rows, columns],
        }
    )
    by = ["group", "metric"]
    folds = long.groupby([*by, "fold"])["value"].agg(["mean", "var", "size"])
    folds["freedom"] = folds["size"] - 1
    folds["squares"] = folds["var"] * folds["freedom"]
    each = folds.groupby(by)
    summary = pd.DataFrame(
        {
            "mean": each["mean"].mean(),
            "sd": each["mean"].std(),
            "n_folds": each.size(),
            "n_seeds": long.groupby(by)["seed"].nunique(),
            "sd_seeds": (each["squares"].sum() / each["freedom"].sum()) ** 0.5,
            "n_runs": each["size"].sum(),
        }
    ).reset_index()
    plans = planned.groupby(KEYS)["fold"].agg(n_planned="size", folds_planned="nunique")
    summary = summary.join(runs[KEYS].drop_duplicates(ignore_index=True), on="group").join(plans, on=KEYS)
    over_folds = summary["folds_planned"] > 1
    summary["sd"] = summary["sd"].where(over_folds, summary["sd_seeds"])
    summary["n"] = summary["n_folds"].where(over_folds, summary["n_runs"])
    half = margin(summary["sd"] / summary["n"] ** 0.5, summary["n"])
    summary["ci_low"], summary["ci_high"] = summary["mean"] - half, summary["mean"] + half
    summary["metric"] = np.array(metrics, dtype=object)[summary["metric"]]
    return summary[[*KEYS, "metric", *FIGURES]]
