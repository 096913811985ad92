"""Swin-UMamba (Liu et al., 2024): a VMamba encoder under UNETR's convolutional decoder."""

import torch
from torch import Tensor, nn

from workloads.ugi.models.blocks import conv
from workloads.ugi.models.mamba.layers import NnUNetModel, Residual
from workloads.ugi.models.mamba.vmamba import VMamba, channels_first

WIDTHS = (48, 96, 192, 384, 768)


def _residual(inputs: int, outputs: int) -> Residual:
    projection = [conv(inputs, outputs, bias=False), nn.InstanceNorm2d(outputs)] if inputs != outputs else []
    return Residual(inputs, outputs, nn.Sequential(*projection), affine=False)


class SwinUMamba(NnUNetModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__(WIDTHS[:3], classes, deep_supervision)
        self.stem = nn.Sequential(nn.Conv2d(3, 48, 7, 2, 3), nn.InstanceNorm2d(48, affine=True))
        self.encoder = VMamba(inputs=48, patch=2)
        self.skips = nn.ModuleList(map(_residual, (3, *WIDTHS), WIDTHS))
        self.enlarge = nn.ModuleList(
            nn.ConvTranspose2d(below, width, 2, 2, bias=False)
            for below, width in zip((*WIDTHS[1:], 768), WIDTHS, strict=True)
        )
        self.join = nn.ModuleList(_residual(2 * width, width) for width in WIDTHS)
        self.finish = _residual(48, 48)

    def maps(self, x: Tensor) -> list[Tensor]:
        stem = self.stem(x)
        features = [x, stem, *map(channels_first, self.encoder(stem))]
        x = features.pop()
        maps = []
        for level in reversed(range(len(WIDTHS))):
            x = self.join[level](torch.cat([self.enlarge[level](x), self.skips[level](features[level])], 1))
            maps.append(x)
        return [self.finish(maps.pop()), *reversed(maps)]
