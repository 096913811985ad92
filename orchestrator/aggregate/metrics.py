"""What can be told about a metric from its name."""

import re
from collections.abc import Sequence

from orchestrator.contract import Workload

COSTS = (
    *("params_m", "trainable_m", "frozen_m", "size_mb", "gflops"),
    *("train_memory_gb", "inference_memory_gb", "cpu_ms", "latency_ms", "fps"),
)
_SCORES = ("iou", "dice", "accuracy", "acc", "f1", "auc", "auroc", "score")
_ERRORS = {
    *("loss", "logloss", "error", "err", "mse", "rmse", "mae", "mape", "smape", "nll", "brier", "ece"),
    *("perplexity", "ppl", "wer", "cer", "fid", "regret", "false", "fpr", "fnr", "entropy"),
    *("distance", "hausdorff", "hd", "hd95", "assd"),
}
_EXPENSES = {"seconds", "minutes", "hours", "time", "runtime", "duration", "ms", "latency", "memory", "cost"}
_BOOKKEEPING = {"epoch", "epochs", "step", "steps", "n", "count", "lr", "id", "pid", "collapsed"}


def _words(metric: str) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", metric).lower()))


def lower_is_better(workload: Workload, metric: str) -> bool:
    if metric in workload.lower_is_better:
        return True
    if metric in COSTS:
        return metric != "fps"
    # In `iou_<class>` the rest is a user's class name, which says nothing about the direction.
    return not metric.startswith("iou_") and bool(_words(metric) & (_ERRORS | _EXPENSES))


def likeliest_primary(metrics: Sequence[str]) -> str:
    """A held-out score before a held-out error, and either before training figures, times and counts."""

    def unlikeliness(metric: str) -> tuple[bool, bool, int, bool, bool]:
        words = _words(metric)
        known = min((place for place, name in enumerate(_SCORES) if name in words), default=len(_SCORES))
        incidental = metric in COSTS or bool(words & (_EXPENSES | _BOOKKEEPING))
        return (
            incidental,
            "train" in words,
            known,
            "loss" in words,
            not (metric in _SCORES or "test" in words),
        )

    return min(metrics, key=unlikeliness, default="")
