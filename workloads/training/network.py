"""A model together with what turns pictures into its input, and its output into masks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from workloads.training.precision import autocast

ANY_LESION = "lesion"


@dataclass(frozen=True)
class Card:
    """All that is needed to rebuild a network. It is stored as model.json."""

    workload: Literal["gan", "ugi"]
    architecture: str
    classes: Sequence[str]  # background is left out
    image_size: int
    overlapping: bool
    params: Mapping[str, Any]
    crop_borders: bool = False  # it was trained on cropped pictures, so new ones must be cropped too
    exif: bool = True  # False: it was trained on pictures as they are stored, and not turned upright


class Network(nn.Module):
    # True: scores pool every channel's counts, background included. False: they count the lesion alone.
    pools_background: ClassVar[bool]

    def __init__(self, card: Card, model: nn.Module) -> None:
        super().__init__()
        self.card, self.model = card, model
        self.classes, self.image_size = list(card.classes), card.image_size
        self.overlapping = card.overlapping
        self.precision = "fp32"

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def layout(self, device: torch.device | str) -> torch.memory_format:
        """The order in memory in which this study's models run fastest there."""
        return torch.channels_last

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.precision)

    def forward(self, pictures: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 255 -> float32 probabilities (B, 1 + lesion classes, H, W)."""
        raise NotImplementedError

    def truth(self, masks: Tensor, classes: int, overlapping: bool) -> Tensor:
        """Prepared masks of a dataset with these lesion classes -> float32 (B, channels, H, W)."""
        raise NotImplementedError

    @torch.no_grad()
    def probabilities(self, images: Tensor | NDArray[np.uint8]) -> Tensor:
        """uint8 (B, H, W, 3) -> (B, 1 + lesion classes, H, W), with the background first."""
        batch = images if isinstance(images, Tensor) else torch.tensor(images)
        result: Tensor = self(as_pictures(batch.to(self.device)))
        return result

    def decide(self, probabilities: Tensor) -> Tensor:
        """bool (B, lesion classes, H, W)."""
        return probabilities[:, 1:] > 0.5


def as_pictures(images: Tensor) -> Tensor:
    """uint8 (B, H, W, 3) -> float32 (B, 3, H, W), channels last in memory."""
    return images.permute(0, 3, 1, 2).float()


def place(
    module: nn.Module, device: torch.device | str, layout: torch.memory_format = torch.channels_last
) -> None:
    """Move a module to its device, and lay out its filters."""
    module.to(device)
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.to(memory_format=layout)
