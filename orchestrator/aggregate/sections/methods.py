"""What a paper must say about how its numbers were made."""

from collections import defaultdict
from collections.abc import Sequence

from orchestrator.aggregate.document import Block, Row, Table, Value, number
from orchestrator.aggregate.results import at_home, split_sizes
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED
from orchestrator.aggregate.stats.paired import FEWEST_GROUPS, RESAMPLES
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import listing

STATISTICS = (
    "Means are given with the sample SD over folds, seeds being averaged within each fold first, or over "
    "seeds where there is one split. Intervals are Student's. Workloads and variants are never pooled, and "
    "values that are not finite are left out and counted as missing. Two models are compared on the runs "
    "that share a fold and a seed. Where runs kept a score per test item, whole groups of items (at least "
    f"{FEWEST_GROUPS}) are resampled {RESAMPLES:,} times, and the difference is read against its bootstrap "
    "standard error with Student's t. Over folds, the t-test has Nadeau and Bengio's correction. p-values "
    f"are two-sided and Holm-adjusted over the pairs of a dataset's best {MOST_COMPARED} models at most; "
    "the level is 5%."
)


def design_blocks(study: Study) -> list[Block]:
    """The splits and the parameters."""
    sizes = defaultdict(list)
    values: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for outcome in study.outcomes:
        if outcome.cell.kind == "train":
            sizes[outcome.cell.dataset].append(split_sizes(outcome))
            for name, value in outcome.cell.params.items():
                values[name][str(value)][outcome.cell.model] = None
    parts = {"n_train": "Training", "n_val": "Validation", "n_test": "Test"}
    parts = {
        part: title
        for part, title in parts.items()
        if any(split_sizes(each).get(part) for each in study.outcomes)
    }
    trained = at_home(study.planned)
    splits: list[Row] = [
        [
            *(str(dataset), number(runs["fold"].nunique(), "d"), listing(sorted(set(runs["seed"])))),
            Value(f"{(runs['state'] == 'done').sum()} of {len(runs)}"),
            *(_span([n[part] for n in sizes[str(dataset)] if part in n]) for part in parts),
        ]
        for dataset, runs in trained.groupby("dataset", sort=False)
    ]
    models = len({entry.model for entry in study.entries})
    parameters: list[Row] = [
        [name, listing(v + f" ({listing(users, 3)})" * (len(users) < models) for v, users in used.items())]
        for name, used in values.items()
    ]
    columns = ["Dataset", "Folds", "Seeds", "Runs done", *parts.values()]
    return [
        Table("splits", "Splits and runs", columns, splits, "Sizes are per fold." * bool(parts)),
        Table("parameters", "Parameters", ["Parameter", "Value"], parameters),
    ]


def _span(sizes: Sequence[int]) -> Value:
    if not sizes:
        return Value()
    return number(sizes[0], ",") if min(sizes) == max(sizes) else Value(f"{min(sizes):,} to {max(sizes):,}")
