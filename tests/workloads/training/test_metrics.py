import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity
from sklearn import metrics as sk

from workloads.training import metrics

shares = st.sampled_from([0.0, 0.02, 0.3, 0.9, 1.0])
seeds = st.integers(0, 999)


def counts_of(predicted, truth):
    return metrics.confusion(torch.as_tensor(predicted), torch.as_tensor(truth)).numpy()


@pytest.mark.filterwarnings("ignore")
@given(seeds, shares, shares)
@example(0, 0.0, 0.0)
@example(0, 1.0, 1.0)
def test_overlap_scores_agree_with_scikit_learn(seed, predicted_share, true_share):
    predicted, truth = np.random.default_rng(seed).random((2, 1, 1, 16, 16))
    predicted, truth = predicted < predicted_share, truth < true_share
    found = metrics.binary_scores(counts_of(predicted, truth)[:, 0])
    pair = truth.ravel(), predicted.ravel()
    assert {name: column[0] for name, column in found.items()} == pytest.approx(
        {
            "iou": sk.jaccard_score(*pair, zero_division=0),
            "dice": sk.f1_score(*pair, zero_division=0),
            "specificity": sk.recall_score(*pair, pos_label=False, zero_division=0),
            "npv": sk.precision_score(*pair, pos_label=False, zero_division=0),
            "mcc": sk.matthews_corrcoef(*pair),
            "kappa": np.nan_to_num(sk.cohen_kappa_score(*pair)),
            "pixel_accuracy": sk.accuracy_score(*pair),
        }
    )


@given(seeds, shares, shares)
@example(0, 0.0, 0.0)
def test_regression_scores_agree_with_scikit_learn_and_scikit_image(seed, predicted_share, true_share):
    random = np.random.default_rng(seed)
    predicted, target = (
        (random.random((24, 20)) * (random.random((24, 20)) < share)).astype(np.float32)
        for share in (predicted_share, true_share)
    )
    found = metrics.regression_scores(torch.tensor(predicted)[None], torch.tensor(target)[None])
    total = predicted + target
    assert {name: float(value) for name, value in found.items()} == pytest.approx(
        {
            "mse": sk.mean_squared_error(target, predicted),
            "ssim": structural_similarity(target, predicted, data_range=1),
            "r2": sk.r2_score(target.ravel(), predicted.ravel()) if target.any() else 0,
            "smape": np.mean(2 * abs(predicted - target) / np.where(total > 0, total, 1)),
        },
        rel=1e-4,
        abs=1e-5,
    )


@given(seed=seeds, share=shares)
def test_class_scores_agree_with_monai(seed, share):
    monai = pytest.importorskip("monai.metrics")
    random = np.random.default_rng(seed)
    labels = random.integers(1, 4, (2, 3, 6, 6)) * (random.random((2, 3, 6, 6)) < share)
    predicted, truth = torch.tensor(labels[:, :, None] == np.arange(4)[:, None, None])
    counts = counts_of(predicted, truth)
    matrix = monai.get_confusion_matrix(predicted.float(), truth.float())
    np.testing.assert_array_equal(counts[..., [0, 1, 3, 2]], matrix)
    lesions, study = metrics.lesion_scores(counts, "abc"), metrics.study_scores(counts, True)
    per_class = np.stack([lesions[f"iou_{name}"] for name in "abc"], axis=1)
    np.testing.assert_allclose(per_class, monai.compute_iou(predicted, truth, False), rtol=1e-6)
    for ours, theirs in (("iou", "threat score"), ("dice", "f1 score")):
        np.testing.assert_allclose(
            study[ours], monai.compute_confusion_matrix_metric(theirs, matrix.sum(1)), 1e-6
        )
    pooled = predicted[:, 1:].flatten(1, 2)[:, None], truth[:, 1:].flatten(1, 2)[:, None]
    np.testing.assert_allclose(lesions["fg_dice"], monai.compute_dice(*pooled)[:, 0], rtol=1e-6)

    nothing = torch.zeros_like(truth)
    nothing[:, 0] = True
    np.testing.assert_allclose(
        study["empty_iou"], metrics.study_scores(counts_of(nothing, truth), True)["iou"]
    )


def test_lesion_scores_skip_empty_images_and_false_alarms_skip_the_others():
    lesion = np.array([[2, 0, 2, 12], [0, 0, 0, 16], [0, 1, 0, 15], [0, 0, 0, 16]])
    counts = np.stack([lesion[:, ::-1], lesion], axis=1)
    scores = metrics.averages(metrics.study_scores(counts, False) | metrics.lesion_scores(counts, ["polyp"]))
    assert (scores["iou"], scores["fg_iou"], scores["iou_polyp"]) == (0.125, 0.5, 0.5)
    assert scores["false_alarm_rate"] == pytest.approx(1 / 3)
    assert "false_alarm_rate" not in metrics.averages(metrics.lesion_scores(counts[:1], ["polyp"]))
