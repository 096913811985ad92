"""What a score costs: PET and the Pareto front."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isfinite, nan

import numpy as np
import pandas as pd

from orchestrator.aggregate.stats.paired import Array
from orchestrator.aggregate.stats.ranks import largest_block
from orchestrator.aggregate.study import Entry, Study

PET_COSTS = ("params_m", "gflops", "latency_ms")
PET_COLUMNS = ["workload", "model", "variant", "pet", "metric", "average", *PET_COSTS]
PET_COLUMNS += ["latency_device", "datasets", "n_models"]


def averages(study: Study, entries: list[Entry], metric: str) -> tuple[dict[Entry, float], list[str]]:
    """Each entry's mean over datasets, and those datasets. An entry that lacks one is left out."""
    wanted = set(entries)
    means = {d: {e: x for e, x in study.means(d, metric).items() if e in wanted} for d in study.datasets}
    kept, datasets = largest_block(means)
    if not kept and means:
        datasets = [max(means, key=lambda dataset: len(means[dataset]))]
        kept = list(means[datasets[0]])
    wanted = set(kept)
    return {e: sum(means[d][e] for d in datasets) / len(datasets) for e in entries if e in wanted}, datasets


def on_one_device(study: Study, entries: list[Entry]) -> tuple[list[Entry], str]:
    """The entries whose latency is from the commonest device, and that device."""
    devices = {entry: study.latency_devices.get(entry, "") for entry in entries}
    counts = Counter(devices.values())
    device = max(counts, key=counts.__getitem__, default="")
    return [entry for entry in entries if devices[entry] == device], device


@dataclass(frozen=True)
class Pet:
    """The scores of one variant's models. They mean something only among these models and datasets."""

    variant: str
    datasets: list[str]
    device: str
    averages: dict[Entry, float]
    scores: dict[Entry, float]  # NaN if there is only one model


def pet(study: Study) -> list[Pet]:
    """Of the models that have all three costs, with latencies from the commonest device."""
    variants = defaultdict(list)
    for entry, costs in study.costs.items():
        if all(isfinite(costs.get(cost, nan)) for cost in PET_COSTS):
            variants[entry.variant].append(entry)
    found = []
    for variant, entries in variants.items():
        timed, device = on_one_device(study, entries)
        average, datasets = averages(study, timed, study.basis)
        scores = [nan] * len(average)
        if len(average) > 1:
            sign = -100 if study.lower_is_better(study.basis) else 100
            quality = _normalised(sign * np.array(list(average.values())))
            expense = _normalised(np.array([[study.costs[e][cost] for cost in PET_COSTS] for e in average]))
            scores = (50 * quality + 50 * (1 - expense).mean(axis=1)).tolist()
        if average:
            found.append(Pet(variant, datasets, device, average, dict(zip(average, scores, strict=True))))
    return found


def _normalised(values: Array) -> Array:
    return np.asarray((values - values.min(axis=0)) / (np.ptp(values, axis=0) + 0.001))


def pet_frame(study: Study) -> pd.DataFrame:
    """What pet.csv holds."""
    rows = [
        (
            *(study.name, *entry, score, study.basis, each.averages[entry]),
            *(study.costs[entry][cost] for cost in PET_COSTS),
            *(each.device, "; ".join(each.datasets), len(each.scores)),
        )
        for each in pet(study)
        for entry, score in each.scores.items()
    ]
    return pd.DataFrame(rows, columns=PET_COLUMNS)


def pareto_front(points: Mapping[Entry, tuple[float, float]]) -> list[Entry]:
    """From the cheapest up, the (cost, score) points that no other matches on one and beats on the other."""
    front: list[Entry] = []
    best = -inf
    for entry in sorted(points, key=lambda entry: (points[entry][0], -points[entry][1])):
        if points[entry][1] > best or (front and points[entry] == points[front[-1]]):
            front.append(entry)
            best = points[entry][1]
    return front
