"""The tests between models, on each dataset and across them."""

from collections.abc import Mapping, Sequence
from math import isfinite

from orchestrator.aggregate.document import (
    TOO_FEW,
    Block,
    Column,
    Row,
    Table,
    Value,
    bold_best,
    interval,
    number,
    p_phrase,
    p_value,
)
from orchestrator.aggregate.figures.ranks import critical_difference_figure
from orchestrator.aggregate.stats.comparisons import MOST_COMPARED, Comparison
from orchestrator.aggregate.stats.paired import RESAMPLES, Difference
from orchestrator.aggregate.stats.ranks import FEWEST_FOR_WILCOXON, Ranking
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import count, listing, sentences


def chief_test(comparison: Comparison) -> Difference:
    """The bootstrap if it could be made, else the test over runs."""
    return comparison.items if comparison.items and isfinite(comparison.items.p) else comparison.runs


def test_name(comparison: Comparison, test: Difference) -> str:
    if test is comparison.items:
        return f"paired bootstrap over {count(test.n, 'test group')}"
    if comparison.over_folds:
        return f"Nadeau-Bengio test over {count(test.n, 'fold')}"
    return f"paired t-test over {count(test.n, 'seed')}"


def adjusted_p(comparison: Comparison, test: Difference) -> Value:
    """Or why there is none."""
    if not comparison.same_split:
        return Value("different splits")
    return p_value(test.p, "no variation" if test.constant else TOO_FEW)


def pair_blocks(study: Study, comparisons: Mapping[str, Sequence[Comparison]]) -> list[Block]:
    every = [(dataset, comparison) for dataset, found in comparisons.items() for comparison in found]
    if not every:
        return []
    resampled = any(comparison.items for _, comparison in every)
    kinds = {comparison.over_folds for _, comparison in every}
    over = " or ".join("folds" if over_folds else "seeds" for over_folds in sorted(kinds, reverse=True))

    def cells(comparison: Comparison, test: Difference | None) -> list[Value]:
        if test is None:
            return [Value()] * 3
        bounds = interval(test.low, test.high) if isfinite(test.p) else Value()
        return [number(test.n, "d"), bounds, adjusted_p(comparison, test)]

    rows: list[Row] = [
        [
            *(dataset, each.first.label, each.second.label, number(each.pairs, "d"), number(each.runs.mean)),
            *(cells(each, each.items) if resampled else ()),
            *cells(each, each.runs),
        ]
        for dataset, each in every
    ]
    tests = [*["Bootstrap over test groups"] * resampled, f"t-test over {over}"]
    columns: list[Column | str] = ["Dataset", "First", "Second", "Pairs", "Difference"]
    columns += [Column(title, test) for test in tests for title in ("n", "95% interval", "p")]
    capped = any(len(study.means(dataset)) > MOST_COMPARED for dataset in comparisons)
    note = sentences(
        f"First minus second in {study.primary}, over the pairs of runs that share a fold and seed.",
        f"The bootstrap resamples whole groups {RESAMPLES:,} times, with seeds averaged." * resampled,
        "Over folds, the t-test has Nadeau and Bengio's correction." * (True in kinds),
        "Over seeds on one split, it shows training noise only." * (False in kinds),
        "p is Holm-adjusted over all of a dataset's pairs; the intervals are not.",
        f"Only each dataset's best {MOST_COMPARED} are compared." * capped,
    )
    of_best = [
        row for row, (d, each) in zip(rows, every, strict=True) if each.first == comparisons[d][0].first
    ]
    tables: list[Block] = [
        Table("against-best", "The best model against the others", columns, of_best, note, True)
    ]
    if len(of_best) < len(rows):
        tables.append(Table("all-pairs", "Every pair of models", columns, rows, note, True, folded=True))
    return tables


def rank_blocks(study: Study, ranking: Ranking | None) -> list[Block]:
    if ranking is None:
        comparable = len(study.datasets) > 1 and len(study.entries) > 1
        return [f"Ranks across datasets: {TOO_FEW}."] if comparable else []
    entries, total = list(ranking.ranks), len(ranking.datasets)
    columns = [
        bold_best([number(ranking.wins[entry], "d") for entry in entries]),
        bold_best([number(ranking.ranks[entry], ".3f") for entry in entries], lower_is_better=True),
        bold_best([number(ranking.means[e]) for e in entries], study.lower_is_better(study.primary)),
    ]
    rows = list(zip([entry.label for entry in entries], *columns, strict=True))
    friedman = "Friedman's test needs three models that do not all tie."
    if isfinite(ranking.p):
        friedman = (
            f"Friedman's test: χ² = {ranking.chi_squared:.1f} with {len(entries) - 1} degrees of freedom,"
        )
        friedman += f" {p_phrase(ranking.p)}."
    unranked = [entry.label for entry in study.entries if entry not in ranking.ranks]
    unused = [dataset for dataset in study.datasets if dataset not in ranking.datasets]
    note = sentences(
        friedman,
        f"Wilcoxon's test: {TOO_FEW}; it needs {FEWEST_FOR_WILCOXON} datasets." * (not ranking.wilcoxon),
        f"Left out so that no result is missing: {listing(unranked + unused)}." * bool(unranked or unused),
        "Some of the means are incomplete." * study.is_incomplete(entries, ranking.datasets, study.primary),
    )
    headings = ["Model", "Wins", "Mean rank", f"Mean {study.primary}"]
    blocks: list[Block] = [
        Table("ranks", f"Wins and mean ranks over {total} datasets", headings, rows, note),
        critical_difference_figure(ranking, study.primary),
    ]
    if ranking.wilcoxon:
        pairs: list[Row] = [
            [first.label, second.label, number(ranking.means[first] - ranking.means[second]), p_value(p)]
            for (first, second), p in ranking.wilcoxon.items()
        ]
        note = sentences(
            f"Two-sided, on the means of {study.primary}; p is Holm-adjusted.",
            f"Only the best {MOST_COMPARED} are compared." * (len(entries) > MOST_COMPARED),
        )
        title, headings = (
            "Wilcoxon's signed-rank test across datasets",
            ["First", "Second", "Mean difference", "p"],
        )
        blocks.append(Table("wilcoxon", title, headings, pairs, note, grouped=True, folded=len(pairs) > 10))
    return blocks
