"""Boundary metrics of one image, from boolean masks (lesion classes, H, W) at its original size.

Each is a mean over the classes that the truth holds, so all models are judged on the same lesions.
An image without a lesion has no score.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from workloads.data.prepared import Masks

# A share of the diagonal, since a fixed number of pixels would be stricter the larger the photograph.
NSD_TOLERANCE = 0.01


def hd95(prediction: Masks, truth: Masks) -> float:
    """The 95th-percentile Hausdorff distance in pixels. A missed class scores the image's diagonal."""
    from monai.metrics.hausdorff_distance import compute_hausdorff_distance

    def distance(found: Tensor, real: Tensor) -> Tensor:
        return compute_hausdorff_distance(found, real, include_background=True, percentile=95)

    return _mean_over_classes(distance, prediction, truth, missed=math.hypot(*truth.shape[1:]))


def nsd(prediction: Masks, truth: Masks) -> float:
    """The share of both outlines that lies within the tolerance of the other. A missed class scores 0."""
    from monai.metrics.surface_dice import compute_surface_dice

    def share(found: Tensor, real: Tensor) -> Tensor:
        tolerance = NSD_TOLERANCE * math.hypot(*truth.shape[1:])
        return compute_surface_dice(found, real, [tolerance], include_background=True)

    return _mean_over_classes(share, prediction, truth, missed=0.0)


def _mean_over_classes(
    measure: Callable[[Tensor, Tensor], Tensor], prediction: Masks, truth: Masks, missed: float
) -> float:
    scores = [
        float(measure(torch.tensor(found)[None, None], torch.tensor(real)[None, None]))
        if found.any()
        else missed
        for found, real in zip(prediction, truth, strict=True)
        if real.any()
    ]
    return sum(scores) / len(scores) if scores else math.nan
