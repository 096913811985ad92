"""MONAI's DiceFocalLoss at the study's settings, in a few operations that a compiler can fuse."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional

SMOOTH = 1e-5


def activate(logits: Tensor, overlapping: bool) -> Tensor:
    return logits.sigmoid() if overlapping else logits.softmax(1)


def dice_focal_loss(logits: Tensor, target: Tensor, overlapping: bool) -> Tensor:
    """Both (B, C, H, W), the target of 0 and 1, with the background as a channel like any other.

    As in MONAI, the focal term (γ = 2) takes each logit through a sigmoid even where Dice uses softmax.
    """
    logits = logits.float().contiguous()
    probabilities = activate(logits, overlapping)
    overlap, total = (probabilities * target).sum((2, 3)), (probabilities + target).sum((2, 3))
    dice = 1 - (2 * overlap + SMOOTH) / (total + SMOOTH)
    wrongness = logits * (1 - 2 * target)
    focal = wrongness.sigmoid().square() * functional.softplus(wrongness)
    return dice.mean() + focal.mean()
