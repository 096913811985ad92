"""One trained cell, or the folds and seeds of one model on one dataset, as a single predictor."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from orchestrator.contract import BadInput, Outcome, unknown
from workloads.training.saved import CARD, WEIGHTS, load_predictor

DEVICES = ("auto", "cpu", "cuda")


class Ensemble:
    """Averages its members' probabilities."""

    def __init__(self, members: Sequence[Outcome], device: str) -> None:
        if device not in DEVICES:
            raise unknown("device", device, DEVICES)
        if device == "cuda" and not torch.cuda.is_available():
            raise BadInput("there is no CUDA device here; leave out --device to use the CPU.")
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        self.cells = [member.cell.id for member in members]
        self._networks = [load_predictor(_folder(member), self.device) for member in members]
        self.card = self._networks[0].card

    def probabilities(self, images: NDArray[np.uint8]) -> Tensor:
        """(B, 1 + lesion classes, H, W) on the CPU, for images at the training size."""
        batch = torch.from_numpy(images).to(self.device)
        return torch.stack([network.probabilities(batch) for network in self._networks]).mean(0).cpu()

    def masks(self, probabilities: Tensor, height: int, width: int) -> NDArray[np.bool_]:
        """One image's (lesion classes, height, width). Probabilities are resized, so outlines stay smooth."""
        decide = self._networks[0].decide
        masks = np.zeros((len(self.card.classes), height, width), bool)
        # Interpolation stays within its inputs' range, so a class that is found nowhere needs none.
        for found in decide(probabilities[None])[0].flatten(1).any(1).nonzero().flatten().tolist():
            resized = F.interpolate(probabilities[None, [0, 1 + found]], (height, width), mode="bilinear")
            masks[found] = decide(resized)[0, 0].numpy()
        return masks


def _folder(member: Outcome) -> Path:
    card = member.stored.artifact(CARD)
    if card is None or member.stored.artifact(WEIGHTS) is None:
        raise BadInput(
            f"{member.cell.name} has no stored model. Only `gan` and `ugi` cells keep one; "
            "if it was deleted, train it again with `foldsweep run --redo`."
        )
    return card.parent
