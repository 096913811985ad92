"""VM-UNetV2 (Zhang et al., 2024): VMamba features, each level multiplied by all the others."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import ChannelGate, SpatialGate, conv, conv_norm, resize
from workloads.ugi.models.mamba.vmamba import WIDTHS, VMamba, channels_first

WIDTH = 48


class Infusion(nn.Module):
    """The product of all levels, each brought to one level's size and convolved."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self.level = level
        self.convs = nn.ModuleList(conv(WIDTH, WIDTH, 3) for _ in WIDTHS)

    def forward(self, levels: list[Tensor]) -> Tensor:
        resized = [
            F.avg_pool2d(x, 2 ** (self.level - level))
            if level < self.level
            else resize(x, levels[self.level], aligned=True)
            for level, x in enumerate(levels)
        ]
        factors: list[Tensor] = [layer(x) for layer, x in zip(self.convs, resized, strict=True)]
        return reduce(torch.mul, factors)


class VMUNetV2(SegmentationModel):
    """What the original calls deep supervision is a sum of two heads into one map, and is always on."""

    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = VMamba(stage_inputs=True)
        self.attend = nn.ModuleList(
            nn.Sequential(ChannelGate(width), SpatialGate(), conv_norm(width, WIDTH)) for width in WIDTHS
        )
        self.infuse = nn.ModuleList(Infusion(level) for level in range(4))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(WIDTH, WIDTH, 4, 2, 1, bias=False) for _ in range(3))
        self.fine, self.coarse = (
            nn.Sequential(conv(WIDTH, classes), nn.Upsample(scale_factor=4, mode="bilinear"))
            for _ in range(2)
        )
        self.coarse.append(nn.ConvTranspose2d(classes, classes, 3, 2, 1, output_padding=1))

    def forward(self, x: Tensor) -> Tensor:
        levels = [attend(channels_first(y)) for attend, y in zip(self.attend, self.encoder(x), strict=True)]
        maps = [self.infuse[3](levels)]
        for level in (2, 1, 0):
            maps.append(self.enlarge[level](maps[-1]) + self.infuse[level](levels))
        logits: Tensor = self.fine(maps[-1]) + self.coarse(maps[-2])
        return logits
