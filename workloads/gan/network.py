from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor

from workloads.gan.generators import Generator, build_generator
from workloads.gan.params import ABLATIONS
from workloads.training.network import Card, Network


class GanNetwork(Network):
    """The generated mask's channel mean, from 0 to 1, is the probability of a lesion."""

    pools_background = False
    model: Generator

    def __init__(self, card: Card, weights: Path | None) -> None:
        ablation = {name: card.params[name] for name in ABLATIONS}
        super().__init__(card, build_generator(card.architecture, card.image_size, weights, **ablation))

    def layout(self, device: torch.device | str) -> torch.memory_format:
        # On a CPU, instance norm would transpose a channels-last map and transpose it back.
        return torch.channels_last if torch.device(device).type == "cuda" else torch.contiguous_format

    def signed(self, pictures: Tensor) -> Tensor:
        """0 to 255 -> -1 to 1."""
        return (pictures / 127.5 - 1).contiguous(memory_format=self.layout(pictures.device))

    def forward(self, pictures: Tensor) -> Tensor:
        with self.autocast():
            lesion = (self.model(self.signed(pictures)).mean(1) + 1) / 2
        return torch.stack([1 - lesion, lesion], dim=1)

    def truth(self, masks: Tensor, classes: int, overlapping: bool) -> Tensor:
        lesion = masks / 255
        return torch.stack([1 - lesion, lesion], dim=1)
