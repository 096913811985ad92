"""Scores on a dataset that the models were not trained on."""

from collections.abc import Sequence

from orchestrator.aggregate.document import (
    Block,
    Column,
    bold_best,
    number,
)
from orchestrator.aggregate.stats.retention import grr
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import (
    Measure,
    entry_table,
    legend,
    score_column,
)
from orchestrator.aggregate.wording import sentences


def transfer_tables(
    study: Study, home: Sequence[Measure], away: Sequence[Measure], name: str = "transfer", note: str = ""
) -> list[Block]:
    """One per pair of datasets: scores where the models were trained, scores on the other, and GRR."""
    tables: list[Block] = []
    for source, target in study.transfers:
        entries = study.entries_on(source, target)
        columns = [
            (Column(measure.heading(study), group), score_column(study, entries, source, measure, on))
            for measures, group, on in ((home, source, source), (away, f"Scored on {target}", target))
            for measure in measures
        ]
        for title, foreground in (("GRR (%)", False), ("Foreground GRR (%)", True)):
            rates = [number(grr(study, e, source, target, foreground=foreground), ".2f") for e in entries]
            columns.append((Column(title), bold_best(rates, study.lower_is_better(study.basis))))
        left_out = [score.mean for e in entries if (score := study.score(e, source, "left_out", target))]
        notes = sentences(
            legend(study, [source], away, [values for _, values in columns]),
            f"GRR is the mean {study.basis} on {target} as a share of that on {source}.",
            note,
            f"On average, up to {max(left_out, default=0):.0f} images of {target} are left out, having been "
            "trained on." * any(left_out),
        )
        suffix = f"-{source}-to-{target}" * (len(study.transfers) > 1)
        title = f"Trained on {source}, scored on {target}"
        tables.append(entry_table(study, name + suffix, title, entries, columns, notes, [source]))
    return tables
