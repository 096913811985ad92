"""Tables and text that both studies have: lesion-only scores, predicting nothing, and shared methods."""

from collections.abc import Sequence

from orchestrator.aggregate.document import Block, Value, number
from orchestrator.aggregate.metrics import COSTS
from orchestrator.aggregate.sections.results import metric_tables
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import Baseline, Measure, mean_sd
from orchestrator.aggregate.wording import count, sentences
from orchestrator.contract import BadInput
from workloads.report.beside import in_bfloat16

FOREGROUND = "Foreground IoU (fg_iou) is over lesion classes only, in images that have a lesion."
_NOTHING_SCORES_ZERO = ("fg_iou", "fg_dice", "false_alarm_rate")
_BOOKKEEPING = ("collapsed", "empty_iou", "left_out", "train_seconds")
_FRACTIONS = ("iou", "dice", "pixel_accuracy", "fg_iou", "fg_dice")


def require_fractions(study: Study) -> None:
    for metric in _FRACTIONS:
        if metric in study.metrics and (largest := study.runs[metric].max()) > 1 + 1e-6:
            raise BadInput(
                f"{metric} reaches {largest:g}, but {study.name}'s scores are fractions. "
                f"If these are percentages, name the column '{metric} (%)'."
            )


def predicting_nothing(study: Study, **known: float) -> Baseline | None:
    """The row for an empty prediction. `known` holds the study's own scores for one."""

    fixed = {**dict.fromkeys(_NOTHING_SCORES_ZERO, 0.0), **known}

    def value(study: Study, dataset: str, measure: Measure) -> Value:
        if measure.metric in fixed:
            return number(fixed[measure.metric] * measure.scale, measure.spec)
        scores = {
            e: score.n_runs
            for e in study.entries_on(dataset)
            if (score := study.score(e, dataset, "empty_iou"))
        }
        if measure.metric != "iou" or not scores:
            return Value()
        empty = Measure("empty_iou", spec=measure.spec, scale=measure.scale)
        return mean_sd(study, max(scores, key=scores.__getitem__), dataset, empty)

    return Baseline("Predicting nothing", value) if "empty_iou" in study.metrics else None


def other_metrics(study: Study, shown: Sequence[Measure]) -> list[Block]:
    """Whatever the papers' tables leave out: per-class IoU, false alarms, extra metrics."""
    hidden = {*(measure.metric for measure in shown), *_BOOKKEEPING, *COSTS}
    rest = sorted(
        (m for m in study.metrics if m not in hidden),
        key=lambda m: (m != study.primary, m.startswith("iou_")),
    )
    return metric_tables(study, rest, "other-metrics", "Other metrics", folded=study.primary not in rest)


def shared_methods(study: Study) -> list[Block]:
    trained = [each for each in study.outcomes if each.cell.kind == "train" and each.state == "done"]
    halved = in_bfloat16(trained)
    return [
        sentences(
            "A split depends only on the dataset, the number of folds and split_seed, not on model or seed.",
            "Unless a dataset brings its own, it is stratified and keeps each group of images whole.",
            "Scores are taken per image and then averaged.",
            FOREGROUND,
            "A run has collapsed if it finds no lesion in any test image.",
        ),
        f"A departure from the paper: {halved:,} of {count(len(trained), 'run')} trained in bfloat16."
        * bool(halved),
    ]
