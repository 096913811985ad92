"""One workload's results: what report sections are made from."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import pandas as pd

from orchestrator.aggregate.metrics import COSTS, likeliest_primary, lower_is_better
from orchestrator.aggregate.records import Records
from orchestrator.aggregate.results import at_home, metric_names
from orchestrator.aggregate.stats.summary import FIGURES, summarise
from orchestrator.contract import Outcome, Workload


class Entry(NamedTuple):
    """What competes: a model with one setting of the varied parameters."""

    model: str
    variant: str = ""

    @property
    def label(self) -> str:
        return f"{self.model} [{self.variant}]" if self.variant else self.model


class Score(NamedTuple):
    """A row of summary.csv."""

    mean: float
    sd: float
    n: int
    n_folds: int
    n_seeds: int
    sd_seeds: float
    ci_low: float
    ci_high: float
    n_runs: int
    n_planned: int


class Study:
    """`runs` holds the workload's rows of results.csv. `outcomes` is empty when they came from a CSV."""

    def __init__(
        self,
        name: str,
        workload: Workload,
        runs: pd.DataFrame,
        planned: pd.DataFrame,
        outcomes: Sequence[Outcome] = (),
        primary: str = "",
    ) -> None:
        self.name, self.workload, self.planned, self.outcomes = name, workload, planned, outcomes
        self.runs = runs.drop(columns=[metric for metric in metric_names(runs) if runs[metric].isna().all()])
        self.summary = summarise(self.runs, planned)
        self.records = Records()
        measured = set(self.summary["metric"])
        self.metrics = [metric for metric in metric_names(self.runs) if metric in measured]
        self.families = {
            Entry(model, variant): family
            for model, variant, family in planned[["model", "variant", "family"]].to_numpy()
        }
        self.entries = list(self.families)
        pairs = dict.fromkeys(zip(planned["dataset"], planned["eval_dataset"], strict=True))
        self.datasets: list[str] = [source for source, target in pairs if source == target]
        self.transfers: list[tuple[str, str]] = [pair for pair in pairs if pair[0] != pair[1]]
        self.primary, self.primary_note = self._choose_primary(primary)
        # GRR, PET and the family tests are defined on IoU; without it they use the primary metric.
        self.basis = "iou" if "iou" in measured else self.primary
        columns = ["model", "variant", "dataset", "eval_dataset", "metric", *FIGURES]
        self._scores = {row[:5]: Score(*row[5:]) for row in self.summary[columns].itertuples(False, None)}

    def lower_is_better(self, metric: str) -> bool:
        return lower_is_better(self.workload, metric)

    def score(self, entry: Entry, dataset: str, metric: str, on: str | None = None) -> Score | None:
        """The summary of runs trained on `dataset` and scored there, or `on` another."""
        return self._scores.get((*entry, dataset, on or dataset, metric))

    def entries_on(self, dataset: str, on: str | None = None) -> list[Entry]:
        """The entries planned there, finished or not, in the sweep's order."""
        return list(self._plan.get((dataset, on or dataset), ()))

    def runs_planned(self, dataset: str, on: str | None = None) -> int:
        """How many runs a complete mean has there."""
        return self._fullest.get((dataset, on or dataset), 0)

    def means(self, dataset: str, metric: str = "") -> dict[Entry, float]:
        """Each entry's mean, best first. The metric is the primary one unless given."""
        metric = metric or self.primary
        found = {e: s.mean for e in self.entries_on(dataset) if (s := self.score(e, dataset, metric))}
        return dict(sorted(found.items(), key=lambda item: item[1], reverse=not self.lower_is_better(metric)))

    def is_incomplete(self, entries: Sequence[Entry], datasets: Sequence[str], metric: str) -> bool:
        """Whether any of these means lacks a run that was planned."""
        scores = (self.score(entry, dataset, metric) for entry in entries for dataset in datasets)
        return any(score and score.n_runs < score.n_planned for score in scores)

    def cells(self, entry: Entry, dataset: str) -> list[Outcome]:
        """The finished training cells, by fold and seed."""
        return self._trained.get((entry, dataset), [])

    def folds(self, entry: Entry, dataset: str) -> int:
        """How many folds the dataset was cut into for this entry."""
        return self._folds.get((*entry, dataset), 1)

    def collapsed(self, entry: Entry, dataset: str) -> int:
        """How many of the runs gave a `collapsed` metric of 1."""
        return self._collapsed[entry, dataset]

    @cached_property
    def costs(self) -> dict[Entry, dict[str, float]]:
        """Each entry's profile: parameters, FLOPs, latency and so on."""
        names = [cost for cost in COSTS if cost in self.metrics]
        means = self.runs.groupby(["model", "variant"])[names].mean().reset_index()
        found = {
            Entry(model, variant): {name: x for name, x in zip(names, values, strict=True) if isfinite(x)}
            for model, variant, *values in means.itertuples(False, None)
        }
        for outcome in self.outcomes:
            if outcome.cell.kind == "profile" and outcome.state == "done":
                found[Entry(outcome.cell.model, outcome.cell.variant)] = outcome.metrics
        return {entry: found[entry] for entry in self.entries if found.get(entry)}

    @cached_property
    def latency_devices(self) -> dict[Entry, str]:
        """Where each entry's `latency_ms` was measured, if that is known."""
        rows = self.runs.reindex(columns=["model", "variant", "latency_device"], fill_value="").to_numpy()
        return {Entry(model, variant): device for model, variant, device in rows if device}

    @cached_property
    def _plan(self) -> dict[tuple[str, str], Counter[Entry]]:
        plan: dict[tuple[str, str], Counter[Entry]] = defaultdict(Counter)
        for model, variant, *pair in self.planned[["model", "variant", "dataset", "eval_dataset"]].to_numpy():
            plan[pair[0], pair[1]][Entry(model, variant)] += 1
        return plan

    @cached_property
    def _folds(self) -> dict[Hashable, int]:
        return self.planned.groupby(["model", "variant", "dataset"])["fold"].nunique().to_dict()

    @cached_property
    def _fullest(self) -> dict[tuple[str, str], int]:
        return {pair: max(counts.values()) for pair, counts in self._plan.items()}

    @cached_property
    def _trained(self) -> dict[tuple[Entry, str], list[Outcome]]:
        trained = defaultdict(list)
        for outcome in sorted(self.outcomes, key=lambda each: (each.cell.fold, each.cell.seed)):
            if outcome.cell.kind == "train" and outcome.state == "done":
                trained[Entry(outcome.cell.model, outcome.cell.variant), outcome.cell.dataset].append(outcome)
        return trained

    @cached_property
    def collapsed_runs(self) -> pd.DataFrame:
        if "collapsed" not in self.metrics:
            return self.runs.iloc[:0]
        return at_home(self.runs[self.runs["collapsed"] == 1])

    @cached_property
    def _collapsed(self) -> Counter[tuple[Entry, str]]:
        rows = self.collapsed_runs[["model", "variant", "dataset"]].to_numpy()
        return Counter((Entry(model, variant), dataset) for model, variant, dataset in rows)

    def _choose_primary(self, asked: str) -> tuple[str, str]:
        """The metric that ranks, and what the reader should know about the choice."""
        counts = Counter(each.cell.primary_metric for each in self.outcomes if each.cell.kind == "train")
        declared = [asked] if asked else [metric for metric, _ in counts.most_common() if metric]
        for metric in declared:
            if metric in self.metrics or not self.metrics:
                several = f"The grids name several primary metrics; all are ranked by {metric}."
                return metric, several if len(declared) > 1 else ""
        if self.workload.primary_metric in self.metrics and not declared:
            return self.workload.primary_metric, ""
        guess = likeliest_primary(self.metrics)
        cause = f"No run has a finite {declared[0]}" if declared else "No primary metric was named"
        direction = "lower" if self.lower_is_better(guess) else "higher"
        return guess, f"{cause}, so {guess} ranks the models, and {direction} is taken as better." * bool(
            guess
        )
