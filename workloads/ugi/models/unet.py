"""U-Net (Ronneberger et al., 2015), padded and with batch norm."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, double_conv

WIDTHS = (64, 128, 256, 512, 1024)


class UNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.stem = double_conv(3, WIDTHS[0])
        self.contract = nn.ModuleList(double_conv(narrow, wide) for narrow, wide in pairwise(WIDTHS))
        steps = list(pairwise(reversed(WIDTHS)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for wide, narrow in steps)
        self.expand = nn.ModuleList(double_conv(wide, narrow) for wide, narrow in steps)
        self.head = conv(WIDTHS[0], classes)

    def forward(self, x: Tensor) -> Tensor:
        x, skips = self.stem(x), []
        for stage in self.contract:
            skips.append(x)
            x = stage(F.max_pool2d(x, 2))
        for enlarge, stage in zip(self.enlarge, self.expand, strict=True):
            x = stage(torch.cat([skips.pop(), enlarge(x)], 1))
        logits: Tensor = self.head(x)
        return logits
