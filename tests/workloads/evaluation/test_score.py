import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from orchestrator.contract import BadInput
from tests.workloads.studies import WORKLOADS
from tests.workloads.training.cells import Bench
from workloads.data.generated import write_pairs
from workloads.data.resize import resize_nearest
from workloads.evaluation.boundaries import hd95, nsd

pytest.importorskip("monai")
HERE = "tests.workloads.evaluation.test_score"


def sizes(prediction, truth):
    assert prediction.shape == truth.shape and prediction.dtype == truth.dtype == bool
    return {"height": truth.shape[1], "classes": len(truth), "lesion": truth.sum(), "never": None}


def overlap(prediction, truth):
    return (prediction & truth).sum() / (prediction | truth).sum()


def iou(prediction, truth):
    return 1


def per_class(prediction, truth):
    return [1, 2]


def endless(prediction, truth):
    return math.inf


def lonely(prediction):
    return 1


def box(top, left, side=20, shape=(300, 400)):
    mask = np.zeros(shape, bool)
    mask[top : top + side, left : left + side] = True
    return mask


def test_the_rule_for_empty_masks():
    lesion, nothing = box(10, 10), box(0, 0, 0)
    for metric, perfect, missed in ((hd95, 0, 500), (nsd, 1, 0)):
        assert metric(lesion[None], lesion[None]) == perfect
        assert metric(nothing[None], lesion[None]) == missed
        assert math.isnan(metric(lesion[None], nothing[None])) and math.isnan(
            metric(nothing[None], nothing[None])
        )
        prediction, truth = np.stack([lesion, nothing, lesion]), np.stack([lesion, lesion, nothing])
        assert metric(prediction, truth) == (perfect + missed) / 2


@given(st.integers(0, 2**32))
def test_boundary_metrics_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    found, real = (
        box(*random.integers(0, 30, 2), random.integers(1, 70), (90, 120))
        | box(*random.integers(0, 80, 2), 9, (90, 120))
        for _ in range(2)
    )
    distances = cdist(*(np.argwhere(mask ^ ndimage.binary_erosion(mask)) for mask in (found, real)))
    nearest = distances.min(0), distances.min(1)
    assert hd95(found[None], real[None]) == pytest.approx(
        max(np.percentile(d, 95) for d in nearest), abs=1e-3
    )
    assert nsd(found[None], real[None]) == pytest.approx(np.mean(np.concatenate(nearest) <= 1.5))


def test_enlarging_repeats_pixels_and_keeps_the_axes_apart():
    masks = np.random.default_rng(0).random((2, 8, 8)) > 0.5
    assert np.array_equal(resize_nearest(masks, 16, 24), masks.repeat(2, 1).repeat(3, 2))


@pytest.fixture(scope="module", params=WORKLOADS)
def scored(request, tmp_path_factory):
    """Scores a cell that was trained at 64 px on 128 px pictures of two classes."""
    bench = Bench(tmp_path_factory.mktemp("score"))
    write_pairs(bench.root / "blobs", 15, size=128, classes=2)
    bench.add("blobs", bench.root / "blobs")
    params = {"gan": {"epochs": 1, "batch_size": 12}, "ugi": {"epochs": 25, "lr": 0.03}}[request.param]
    cell = bench.cell(request.param, dataset="blobs", precision="fp32", **params)
    trained, metrics = bench.train(cell)

    def score(metric):
        scoring = replace(cell, kind="score", extra_metric=metric)
        run = bench.run(scoring, upstream=trained.artifacts)
        return WORKLOADS[cell.workload].score(scoring, run), pd.read_parquet(run.artifacts / "scores.parquet")

    score.workload, score.metrics = request.param, metrics
    score.items = list(pd.read_parquet(trained.artifacts / "scores.parquet").item)
    return score


@pytest.mark.parametrize("metric", ["hd95", "nsd"])
def test_a_score_cell_gives_the_mean_of_a_row_per_test_image(scored, metric):
    found, table = scored(metric)
    assert list(table.columns) == ["item", "group", metric] and list(table.item) == scored.items
    assert found == pytest.approx({metric: table[metric].mean()})


def test_a_users_function_sees_masks_at_the_original_size(scored):
    found, _ = scored(f"{HERE}:sizes")
    assert found.pop("sizes_lesion") > 500
    assert found == {"sizes_height": 128, "sizes_classes": {"gan": 1, "ugi": 2}[scored.workload]}
    found, _ = scored(f"{HERE}:overlap")
    assert found["overlap"] == pytest.approx(scored.metrics["fg_iou"], abs=0.06)
    assert scored.workload == "gan" or found["overlap"] > 0.5


@pytest.mark.parametrize(
    ("metric", "complaint"),
    [
        ("hd59", "Did you mean 'hd95'"),
        (f"{HERE}:overlapp", "Did you mean 'overlap'"),
        (f"{HERE}:iou", "would replace the metric 'iou'"),
        (f"{HERE}:per_class", "on image 'generated-0.*returned list"),
        (f"{HERE}:endless", "infinity"),
        (f"{HERE}:lonely", r"two arguments, \(prediction, truth\)"),
    ],
)
def test_a_wrong_metric_is_explained(scored, metric, complaint):
    with pytest.raises(BadInput, match=complaint):
        scored(metric)
