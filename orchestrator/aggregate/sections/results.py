"""The means on each dataset."""

from collections.abc import Sequence

from orchestrator.aggregate.document import (
    Block,
    Row,
    Table,
    interval,
)
from orchestrator.aggregate.metrics import COSTS
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import (
    Measure,
    by_dataset,
    mean_sd,
)
from orchestrator.aggregate.wording import count

METRICS_PER_TABLE, MOST_TABLES = 5, 6


def metric_tables(
    study: Study, metrics: Sequence[str], name: str, title: str, folded: bool = False
) -> list[Block]:
    """As many tables as these metrics need."""
    shown = [Measure(m) for m in metrics if any(study.means(dataset, m) for dataset in study.datasets)]
    tables: list[Block] = []
    for start in range(0, len(shown), METRICS_PER_TABLE)[:MOST_TABLES]:
        names = (f"{name}-{len(tables) + 1}", f"{title}, part {len(tables) + 1}") if tables else (name, title)
        measures = shown[start : start + METRICS_PER_TABLE]
        tables.append(by_dataset(study, *names, measures, ranked=True, folded=folded or bool(tables)))
    rest = len(shown) - METRICS_PER_TABLE * MOST_TABLES
    return [*tables, f"summary.csv has {count(rest, 'more metric')}." * (rest > 0)]


def result_blocks(study: Study) -> list[Block]:
    metrics = [study.primary, *(m for m in study.metrics if m not in (study.primary, "collapsed", *COSTS))]
    return metric_tables(study, metrics, "results", "Results")


def interval_table(study: Study, measure: Measure) -> Table:
    rows: list[Row] = []
    for dataset in study.datasets:
        for entry in study.means(dataset, measure.metric):
            score = study.score(entry, dataset, measure.metric)
            assert score
            bounds = interval(score.ci_low * measure.scale, score.ci_high * measure.scale, measure.spec)
            over = "folds" if study.folds(entry, dataset) > 1 else "seeds: training noise only"
            rows.append([dataset, entry.label, mean_sd(study, entry, dataset, measure), bounds, over])
    columns = ["Dataset", "Model", measure.heading(study), "95% interval", "Over"]
    title = f"95% intervals of {measure.title or measure.metric}"
    return Table("intervals", title, columns, rows, "By Student's t.", grouped=True, folded=True)
