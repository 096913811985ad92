"""Which model is best, by how much, and whether that is more than noise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose, isfinite

from orchestrator.aggregate.document import (
    ABSENT,
    Block,
    Row,
    Section,
    Table,
    Value,
    interval,
    number,
    p_phrase,
    p_value,
)
from orchestrator.aggregate.sections.comparisons import adjusted_p, chief_test, test_name
from orchestrator.aggregate.stats.comparisons import Comparison
from orchestrator.aggregate.stats.paired import ALPHA, Difference
from orchestrator.aggregate.stats.ranks import FEWEST_FOR_WILCOXON, Ranking
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import Measure, collapse_note, entry_label, mean_sd
from orchestrator.aggregate.wording import count, sentences

BEYOND = "beyond test-set noise"


def answer(study: Study, comparisons: Mapping[str, Sequence[Comparison]], ranking: Ranking | None) -> Section:
    """The title is the answer in one sentence."""
    datasets = [dataset for dataset in study.datasets if study.means(dataset)]
    leads = {dataset: comparisons[dataset][0] for dataset in datasets if comparisons[dataset]}
    if not datasets:
        return Section("No training run has a result yet.", [_caveats(study)])
    if ranking:
        title, detail = _across_datasets(study, ranking, leads)
    elif len(datasets) == 1 or len(leads) == 1:
        title, detail = _on_one_dataset(study, next(iter(leads), datasets[0]), leads)
    elif leads:
        title, detail = "No two models share two datasets, so each dataset has its own answer.", ""
    else:
        title, detail = "No dataset has results from two models, so there is nothing to rank.", ""
    blocks: list[Block] = [detail, _caveats(study)]
    if leads and len(datasets) > 1:
        blocks.append(_leaders(study, leads))
    unfinished = len(study.runs) < len(study.planned) and not title.startswith("No ")
    return Section("So far, " * unfinished + title, blocks)


def _lead(study: Study, difference: Difference) -> Difference:
    """With the sign that makes a lead positive."""
    if not study.lower_is_better(study.primary):
        return difference
    return difference._replace(mean=0 - difference.mean, low=-difference.high, high=-difference.low)


def _is_clear(study: Study, difference: Difference) -> bool:
    return difference.p < ALPHA and _lead(study, difference).mean > 0


def _verdict(study: Study, lead: Comparison) -> str:
    test = chief_test(lead)
    if not isfinite(test.p):
        return adjusted_p(lead, test).text
    if _lead(study, test).mean < 0:
        return "behind on the shared runs"
    noise = "test-set" if test is lead.items else "fold-to-fold" if lead.over_folds else "training"
    return f"{'beyond' if _is_clear(study, test) else 'within'} {noise} noise"


def _on_one_dataset(study: Study, dataset: str, leads: Mapping[str, Comparison]) -> tuple[str, str]:
    means = study.means(dataset)
    best = next(iter(means))
    score = f"{study.primary} {mean_sd(study, best, dataset, Measure(study.primary))}"
    if dataset not in leads:
        return f"{best.label} has {score} on {dataset}.", "No other model has a result to compare it with."
    lead = leads[dataset]
    if isclose(means[best], means[lead.second]):
        return f"{best.label} and {lead.second.label} tie on {dataset}, with {score}.", ""
    gap = number(abs(means[best] - means[lead.second]))
    title = f"{best.label} is best on {dataset}, with {score}: {gap} better than {lead.second.label}."
    test, verdict = _lead(study, chief_test(lead)), _verdict(study, lead)
    if not isfinite(test.p):
        return title, f"Whether that is beyond noise cannot be told: {verdict}."
    both = chief_test(lead) is lead.items and isfinite(lead.runs.p)
    if both and verdict == BEYOND and not _is_clear(study, lead.runs):
        verdict += ", but these runs do not show it to be beyond the noise of training"
    detail = sentences(
        f"It is {verdict}." if test.mean < 0 else f"That lead is {verdict}.",
        f"Over {count(lead.pairs, 'pair')} of runs it is {number(test.mean)}, with a 95% interval of",
        f"{interval(test.low, test.high)} ({test_name(lead, chief_test(lead))}, {p_phrase(test.p)}).",
    )
    if both:
        agrees = _is_clear(study, lead.runs) == _is_clear(study, chief_test(lead))
        detail += f" The {test_name(lead, lead.runs)}, which takes in the noise of training,"
        detail += f" {'agrees' if agrees else 'does not agree'} ({p_phrase(lead.runs.p)})."
    elif not lead.over_folds and chief_test(lead) is lead.runs:
        detail += " Seeds share one test set, so its noise cannot be told from these results."
    return title, detail


def _across_datasets(study: Study, ranking: Ranking, leads: Mapping[str, Comparison]) -> tuple[str, str]:
    best, second = list(ranking.ranks)[:2]
    total = len(ranking.datasets)
    gap = _lead(study, Difference(ranking.means[best] - ranking.means[second])).mean
    if isclose(ranking.ranks[best], ranking.ranks[second]):
        title = f"{best.label} and {second.label} share the best mean rank on {study.primary}"
        title += f" over {total} datasets; on average {best.label} is {number(gap)} better."
    else:
        title = (
            f"{best.label} ranks best on {study.primary}: first on {ranking.wins[best]} of {total} datasets,"
        )
        title += (
            f" and on average {number(abs(gap))} {'better' if gap >= 0 else 'worse'} than {second.label}."
        )
    won = [leads[d] for d in ranking.datasets if leads[d].first == best]
    judged = [lead for lead in won if chief_test(lead) is lead.items]
    if judged:
        clear = sum(_verdict(study, lead) == BEYOND for lead in judged)
        noise = f"Where it is first, its lead is {'beyond' if clear else 'within'} the noise of the test set"
        noise += f" on {clear or len(judged)} of {count(len(won), 'dataset')}"
        if clear and any(isfinite(lead.runs.p) for lead in judged):
            firm = sum(_verdict(study, lead) == BEYOND and _is_clear(study, lead.runs) for lead in judged)
            noise += (
                f"; the t-test over runs, which takes in the noise of training, confirms {firm or 'none'}"
            )
        noise += "."
    else:
        noise = "The test sets' noise cannot be told without scores for enough test items." * bool(won)
    if (p := ranking.wilcoxon.get((best, second))) is None:
        across = f"A test across datasets needs at least {FEWEST_FOR_WILCOXON} of them."
    else:
        across = f"Across datasets the difference is {'' if p < ALPHA else 'not '}significant"
        across += f" (Wilcoxon's test, {p_phrase(p)})."
    others = len(study.entries) - len(ranking.ranks)
    partial = f"Not ranked, for lack of results on some of these datasets: {count(others, 'model')}."
    return title, sentences(noise, across, partial * bool(others))


def _leaders(study: Study, leads: Mapping[str, Comparison]) -> Table:
    rows: list[Row] = []
    for dataset, lead in leads.items():
        test = _lead(study, chief_test(lead))
        tested = [interval(test.low, test.high), p_value(test.p)] if isfinite(test.p) else [Value(ABSENT)] * 2
        rows.append(
            [
                *(dataset, entry_label(study, lead.first, [dataset])),
                replace(mean_sd(study, lead.first, dataset, Measure(study.primary)), bold=True),
                entry_label(study, lead.second, [dataset]),
                number(test.mean),
                *tested,
                _verdict(study, lead),
            ]
        )
    headings = ["Dataset", "Best", Measure(study.primary).heading(study), "Runner-up", "Lead"]
    note = sentences(
        "The lead is over the runs that both models have finished.",
        "p is Holm-adjusted over the dataset's pairs of models; the interval is not.",
        collapse_note(rows),
    )
    title = "The best model on each dataset"
    return Table("best", title, [*headings, "95% interval", "p", "Verdict"], rows, note)


def _caveats(study: Study) -> str:
    missing, collapsed = len(study.planned) - len(study.runs), len(study.collapsed_runs)
    return sentences(
        f"Provisional: no result for {missing:,} of {count(len(study.planned), 'run')}." * bool(missing),
        f"The means include {count(collapsed, 'collapsed run')}." * bool(collapsed),
        f"Lower {study.primary} is better."
        * (study.lower_is_better(study.primary) and not study.primary_note),
        study.primary_note,
    )
