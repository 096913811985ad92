"""The 70 × 70 PatchGAN."""

from __future__ import annotations

from torch import nn

from workloads.gan.layers import LEAKY, Layer, Stage, down


class PatchGAN(nn.Sequential):
    """An image and a mask, as six channels -> a logit for each patch that the pair is real."""

    def __init__(self) -> None:
        super().__init__(
            Stage(down(6, 64), LEAKY, norm=False),
            Stage(down(64, 128), LEAKY),
            Stage(down(128, 256), LEAKY),
            Stage(nn.Conv2d(256, 512, 4, 1, 1), LEAKY),
            Layer(nn.Conv2d(512, 1, 4, 1, 1)),
        )
