from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from workloads import architectures
from workloads.training.network import Card, Network
from workloads.ugi.loss import activate
from workloads.ugi.models.base import SegmentationModel


class UgiNetwork(Network):
    pools_background = True
    model: SegmentationModel

    def __init__(self, card: Card, weights: Path | None) -> None:
        model = architectures.build(
            card.architecture,
            1 + len(card.classes),
            card.image_size,
            weights=weights,
            deep_supervision=card.params["deep_supervision"],
        )
        super().__init__(card, model)
        self.mean = nn.Buffer(255 * torch.tensor(model.mean).view(3, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(model.std).view(3, 1, 1))

    def normalise(self, pictures: Tensor) -> Tensor:
        return ((pictures - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        with self.autocast():
            logits = self.model(self.normalise(pictures))
        return activate(logits.float().contiguous(), self.overlapping)

    def truth(self, masks: Tensor, classes: int, overlapping: bool) -> Tensor:
        if overlapping:
            return masks.float()
        return (masks[:, None] == torch.arange(1 + classes, device=masks.device).view(-1, 1, 1)).float()
