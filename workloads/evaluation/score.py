"""Score cells: one more metric for a finished cell, from its stored predictions at the original size."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from orchestrator.contract import BadInput, Cell, Metrics, Run, unknown
from workloads.data.prepared import Masks, Originals
from workloads.data.resize import resize_nearest
from workloads.evaluation.boundaries import hd95, nsd
from workloads.own.functions import load_function
from workloads.training.metrics import averages
from workloads.training.predictions import PREDICTIONS, SCORES, load_predictions

Metric = Callable[[Masks, Masks], Any]
BUILT_IN: Mapping[str, Metric] = {"hd95": hd95, "nsd": nsd}
WHOLE_CELL_METRICS = ("collapsed", "train_seconds", "left_out")


def score(cell: Cell, run: Run) -> Metrics:
    assert run.upstream is not None
    name, metric = _metric(cell.extra_metric)
    taken = {*parquet.read_schema(run.upstream / SCORES).names, *WHOLE_CELL_METRICS}
    originals = Originals(run.inputs["originals"])
    indices, predictions = load_predictions(run.upstream / PREDICTIONS)
    rows = []
    for index, prediction in zip(indices, predictions, strict=True):
        truth = originals.mask(index)
        if len(prediction) == 1:  # `gan` and transfer cells tell any lesion from background
            truth = np.asarray(truth.any(0, keepdims=True))
        value = metric(resize_nearest(prediction, *truth.shape[1:]), truth)
        rows.append(_numbers(name, value, f"{cell.extra_metric} on image '{originals.ids[index]}'"))
        if clashes := taken & rows[-1].keys():
            raise BadInput(
                f"{cell.extra_metric} would replace the metric '{min(clashes)}'; rename the function."
            )
        run.progress(len(rows), len(indices))

    names = dict.fromkeys(column for row in rows for column in row)
    columns = {column: np.array([row.get(column, math.nan) for row in rows]) for column in names}
    labels = {"item": [originals.ids[i] for i in indices], "group": [originals.groups[i] for i in indices]}
    parquet.write_table(pa.table({**labels, **columns}), run.artifacts / SCORES)
    return averages(columns)


def _metric(reference: str) -> tuple[str, Metric]:
    if ":" not in reference:
        if reference not in BUILT_IN:
            raise unknown("metric", reference, [*BUILT_IN, "my_file:function"])
        return reference, BUILT_IN[reference]
    return reference.rpartition(":")[2].strip(), load_function(reference, "prediction", "truth")


def _numbers(name: str, value: Any, where: str) -> dict[str, float]:
    """A function's answer by column: a number is `name`, and a dictionary's key is `name_key`."""
    named = (
        {f"{name}_{key}": each for key, each in value.items()}
        if isinstance(value, Mapping)
        else {name: value}
    )
    try:
        numbers = {key: float(each) for key, each in named.items() if each is not None}
    except (RuntimeError, TypeError, ValueError) as error:
        raise BadInput(
            f"{where} returned {type(value).__name__}; it must return a number, None or a dict of those."
        ) from error
    if any(math.isinf(number) for number in numbers.values()):
        raise BadInput(f"{where} returned infinity, which has no mean. Return None to leave an image out.")
    return numbers
