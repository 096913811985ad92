"""The original UPerNet decoder (Xiao et al., 2018) with its object head."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.blocks import conv, conv_norm_relu, resize

FEATURES = (96, 192, 384, 768)
GRIDS = (1, 2, 3, 6)
WIDTH, POOLED_WIDTH = 256, 512


class UPerNet(nn.Module):
    """From four features of ConvNeXt-T's and Swin-T's widths to logits at stride 4."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        *shallow, deepest = FEATURES
        self.pooled = nn.ModuleList(conv_norm_relu(deepest, POOLED_WIDTH) for _ in GRIDS)
        self.top = conv_norm_relu(deepest + len(GRIDS) * POOLED_WIDTH, WIDTH, 3)
        self.laterals = nn.ModuleList(conv_norm_relu(width, WIDTH) for width in reversed(shallow))
        self.levels = nn.ModuleList(conv_norm_relu(WIDTH, WIDTH, 3) for _ in shallow)
        self.fuse = conv_norm_relu(len(FEATURES) * WIDTH, WIDTH, 3)
        self.head = nn.Sequential(conv_norm_relu(WIDTH, WIDTH, 3), conv(WIDTH, classes))

    def forward(self, features: list[Tensor]) -> Tensor:
        *shallow, deepest = features
        # Enlarged before the batch norm, as in the original, so a batch of one image can be trained on.
        pooled = [
            branch(resize(F.adaptive_avg_pool2d(deepest, grid), deepest))
            for grid, branch in zip(GRIDS, self.pooled, strict=True)
        ]
        running = self.top(torch.cat([deepest, *pooled], 1))
        pyramid = [running]
        for feature, lateral, level in zip(shallow[::-1], self.laterals, self.levels, strict=True):
            running = lateral(feature) + resize(running, feature)
            pyramid.append(level(running))
        logits: Tensor = self.head(self.fuse(torch.cat([resize(x, running) for x in pyramid[::-1]], 1)))
        return logits
