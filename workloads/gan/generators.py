"""Generators take an image and give a three-channel mask, both from -1 to 1."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from workloads import architectures
from workloads.gan.catalogue import DENSE
from workloads.gan.layers import LEAKY, LINEAR, RELU, Layer, Stage, down, reflect, up


class Generator(nn.Module):
    def frozen_features(self, x: Tensor) -> list[Tensor]:
        """What the generator computes from an image without any trainable weight, if anything."""
        return []

    def logits(self, x: Tensor, features: Sequence[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, features: Sequence[Tensor] = ()) -> Tensor:
        # In bfloat16, tanh would round to ±1 early and pass no gradient from there on.
        return self.logits(x, features or self.frozen_features(x)).float().tanh()


def unet_levels(image_size: int) -> int:
    """Seven at 256 px. Each level halves the size exactly, and instance norm needs 2 × 2 pixels."""
    return max(n for n in range(1, 8) if image_size % 2**n == 0 and image_size // 2**n >= 2)


class UNet(Generator):
    def __init__(self, image_size: int) -> None:
        super().__init__()
        widths = [64, 128, 256, 512, 512, 512, 512][: unet_levels(image_size)]
        self.downs = nn.ModuleList([Stage(down(3, 64), LEAKY, norm=False)])
        self.downs.extend(Stage(down(inputs, outputs), LEAKY) for inputs, outputs in pairwise(widths))
        self.ups = nn.ModuleList(
            Stage(up(inputs * (2 if level else 1), outputs), RELU)
            for level, (inputs, outputs) in enumerate(pairwise(reversed(widths)))
        )
        self.head = Layer(up(128, 3))

    def logits(self, x: Tensor, features: Sequence[Tensor]) -> Tensor:
        skips = [x := stage(x) for stage in self.downs]
        for stage, skip in zip(self.ups, reversed(skips[:-1]), strict=True):
            x = torch.cat([stage(x), skip], dim=1)
        logits: Tensor = self.head(x)
        return logits


class ResidualBlock(nn.Module):
    """Its input arrives padded by one pixel, and its output leaves so unless it is the last."""

    def __init__(self, last: bool) -> None:
        super().__init__()
        self.last = last
        self.body = nn.Sequential(
            Stage(nn.Conv2d(256, 256, 3), RELU, pad=1),
            Stage(nn.Conv2d(256, 256, 3), LINEAR, pad=int(not last)),
        )

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.body(x) + (x[..., 1:-1, 1:-1] if self.last else x)
        return result


class ResNet(Generator):
    """The nine-block CycleGAN generator. Each stage pads for the convolution after it."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            Stage(nn.Conv2d(3, 64, 7), RELU),
            Stage(nn.Conv2d(64, 128, 3, 2, 1), RELU),
            Stage(nn.Conv2d(128, 256, 3, 2, 1), RELU, pad=1),
            *(ResidualBlock(last=number == 8) for number in range(9)),
            Stage(nn.ConvTranspose2d(256, 128, 3, 2, 1, 1), RELU),
            Stage(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1), RELU, pad=3),
        )
        self.head = Layer(nn.Conv2d(64, 3, 7))

    def logits(self, x: Tensor, features: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.head(self.stages(reflect(x, 3)))
        return logits


class Adapted(Generator):
    """Any segmentation model as a generator: it gets its own normalisation and gives three channels."""

    def __init__(self, name: str, image_size: int, weights: Path | None) -> None:
        super().__init__()
        self.model = architectures.build(name, 3, image_size, weights=weights)
        self.mean = nn.Buffer(2 * torch.tensor(self.model.mean).view(3, 1, 1) - 1, persistent=False)
        self.std = nn.Buffer(2 * torch.tensor(self.model.std).view(3, 1, 1), persistent=False)

    def logits(self, x: Tensor, features: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.model((x - self.mean) / self.std)
        return logits


def build_generator(
    name: str,
    image_size: int,
    weights: Path | None = None,
    *,
    skips: int = 4,
    unfreeze_last_block: bool = False,
) -> Generator:
    if name == DENSE:
        from workloads.gan.dense121gan import Dense121GAN

        return Dense121GAN(weights, skips, unfreeze_last_block)
    if name == "unet":
        return UNet(image_size)
    return ResNet() if name == "resnet" else Adapted(name, image_size, weights)
