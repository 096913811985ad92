"""Scores per image. Pixels are reduced on the device; ratios of the counts are taken on the host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Column = NDArray[np.float64]
Columns = dict[str, Column]
Counts = NDArray[np.int64]  # (..., 4)
COUNTS = ("tp", "fp", "fn", "tn")


def confusion(predicted: Tensor, truth: Tensor) -> Tensor:
    """bool (B, C, H, W) twice -> int64 (B, C, 4), in the order of COUNTS."""
    hits, found, present = (
        mask.sum((2, 3), dtype=torch.int32) for mask in (predicted & truth, predicted, truth)
    )
    pixels = truth.shape[2] * truth.shape[3]
    return torch.stack([hits, found - hits, present - hits, pixels - found - present + hits], dim=-1).long()


def regression_scores(predicted: Tensor, target: Tensor) -> dict[str, Tensor]:
    """For grey images (B, H, W) from 0 to 1. R² is 0 against a constant target; SMAPE counts 0/0 as 0."""
    error = predicted - target
    mse = error.square().mean((1, 2))
    variance = target.var((1, 2), correction=0)
    return {
        "mse": mse,
        "ssim": _ssim(predicted, target),
        "r2": torch.where(variance > 0, 1 - mse / variance, 0),
        "smape": (2 * error.abs() / (predicted.abs() + target.abs() + 1e-8)).mean((1, 2)),
    }


def _ssim(x: Tensor, y: Tensor, window: int = 7) -> Tensor:
    """As scikit-image's defaults: a uniform window, sample covariances, and the border left out."""
    means = torch.stack([x, y, x * x + y * y, x * y], dim=1)
    for shape in ((window, 1), (1, window)):
        means = functional.avg_pool2d(means, shape, stride=1)
    mean_x, mean_y, mean_squares, mean_product = means.unbind(1)
    squares, product = mean_x.square() + mean_y.square(), mean_x * mean_y
    unbiased = window**2 / (window**2 - 1)
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * unbiased * (mean_product - product) + 0.03**2) / (
        unbiased * (mean_squares - squares) + 0.03**2
    )
    return (luminance * structure).mean((1, 2))


def _ratio(above: Column, below: Column) -> Column:
    result: Column = np.divide(above, below, out=np.zeros_like(above), where=below != 0)
    return result


def binary_scores(counts: Counts) -> Columns:
    """From counts (n, 4). Any 0/0 scores 0, as an empty prediction on an empty mask does."""
    tp, fp, fn, tn = counts.astype(np.float64).T
    agreement = tp * tn - fp * fn
    return {
        "iou": _ratio(tp, tp + fp + fn),
        "dice": _ratio(2 * tp, 2 * tp + fp + fn),
        "specificity": _ratio(tn, tn + fp),
        "mcc": _ratio(agreement, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        "npv": _ratio(tn, tn + fn),
        "kappa": _ratio(2 * agreement, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "pixel_accuracy": _ratio(tp + tn, tp + fp + fn + tn),
    }


def where_present(name: str, counts: Counts) -> Column:
    """One of `binary_scores`, or NaN where the truth is empty."""
    return np.where(counts[:, 0] + counts[:, 2] > 0, binary_scores(counts)[name], np.nan)


def lesion_scores(counts: Counts, classes: Sequence[str]) -> Columns:
    """From counts (n, 1 + lesion classes, 4), with the background first."""
    lesions = counts[:, 1:].sum(1)
    tp, fp, fn, _ = lesions.T
    return {
        "fg_iou": where_present("iou", lesions),
        "fg_dice": where_present("dice", lesions),
        "false_alarm_rate": np.where(tp + fn == 0, fp > 0, np.nan),
        **{f"iou_{name}": where_present("iou", counts[:, at]) for at, name in enumerate(classes, 1)},
    }


def study_scores(counts: Counts, pools_background: bool) -> Columns:
    """A study's own scores, and its IoU for predicting nothing, from counts (n, 1 + lesion classes, 4)."""
    if not pools_background:
        return binary_scores(counts[:, 1]) | {"empty_iou": np.zeros(len(counts))}
    pooled = binary_scores(counts.sum(1))
    present = (counts[..., 0] + counts[..., 2]).astype(np.float64)
    union = counts[:, 0].sum(1) + present[:, 1:].sum(1)
    return {name: pooled[name] for name in ("pixel_accuracy", "iou", "dice")} | {
        "empty_iou": _ratio(present[:, 0], union)
    }


def averages(columns: Mapping[str, Column]) -> dict[str, float]:
    """Each column's mean over the images that it applies to. One that applies to none is left out."""
    return {name: float(np.nanmean(column)) for name, column in columns.items() if not np.isnan(column).all()}
