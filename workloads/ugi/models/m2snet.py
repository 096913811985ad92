"""M2SNet (Zhao et al., 2023): multi-scale subtraction between neighbouring levels."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, conv_norm_relu, resize
from workloads.ugi.models.encoders import res2net

WIDTH = 64
SUBTRACTIONS = 4 + 3 + 2 + 1


def unit(inputs: int = WIDTH) -> nn.Sequential:
    return conv_norm_relu(inputs, WIDTH, 3, bias=True)


class BoxFilter(nn.Module):
    """A 64 → 64 convolution frozen at all ones, then batch norm and ReLU.

    Its 64 outputs are equal, so one is computed and shared. `dense` computes them all, as published.

    The network has one filter of each size, and uses it on 20 maps of very different scales. Training
    normalises each by its own statistics, so each use keeps its own running ones. With the original's
    single blend of them, the model that is evaluated is far from the one that was trained.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.dense = size, False
        self.weight, self.bias = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))
        self.statistics = nn.ModuleList(nn.BatchNorm2d(WIDTH, affine=False) for _ in range(2 * SUBTRACTIONS))

    def forward(self, x: Tensor, use: int) -> Tensor:
        if self.dense:
            sums = F.conv2d(x, x.new_ones(WIDTH, WIDTH, self.size, self.size), padding=self.size // 2)
        else:
            # Up to 1,600 positive terms: bfloat16 would round away the differences that matter.
            total = x.sum(1, keepdim=True, dtype=torch.promote_types(x.dtype, torch.float32))
            box = F.avg_pool2d(total, self.size, 1, self.size // 2, divisor_override=1)
            sums = box.expand_as(x).contiguous(memory_format=torch.channels_last)
        kept: Any = self.statistics[use]
        normalised = F.batch_norm(
            sums, kept.running_mean, kept.running_var, self.weight, self.bias, self.training
        )
        return F.relu(normalised, inplace=True)


class M2SNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = res2net(0, 1, 2, 3, 4)
        self.reduce = nn.ModuleList(unit(width) for width in (256, 512, 1024, 2048))
        self.top = unit(2048)
        self.boxes = nn.ModuleList([BoxFilter(3), BoxFilter(5)])
        self.subtractions = nn.ModuleList(unit() for _ in range(SUBTRACTIONS))
        self.before_last_round = unit()
        self.columns = nn.ModuleList([unit(), unit(), unit(), nn.Identity()])
        self.decode = nn.ModuleList(unit() for _ in range(3))
        self.head = conv(WIDTH, classes, 3)

    def subtract(self, number: int, fine: Tensor, coarse: Tensor) -> Tensor:
        coarse = resize(coarse, fine)
        total = (coarse - fine).abs()
        for box in self.boxes:
            total = total + (box(coarse, 2 * number) - box(fine, 2 * number + 1)).abs()
        difference: Tensor = self.subtractions[number](total)
        return difference

    def forward(self, x: Tensor) -> Tensor:
        stem, *stages = self.encoder(x)
        row = [F.max_pool2d(stem, 3, 2, 1)]
        row += [reduce(stage) for reduce, stage in zip(self.reduce, stages, strict=True)]

        # Each round subtracts neighbours, so it is one shorter. A column sums one position over rounds.
        done = 0
        sums: dict[int, Tensor] = {}
        while len(row) > 1:
            if len(row) == 2:
                row[1] = self.before_last_round(row[1])
            row = [self.subtract(done + at, row[at], row[at + 1]) for at in range(len(row) - 1)]
            done += len(row)
            for position, entry in enumerate(row):
                sums[position] = sums[position] + entry if position in sums else entry
        finest, *levels = [column(sums[position]) for position, column in enumerate(self.columns)]

        decoded = self.top(stages[-1])
        for level, decode in zip(levels[::-1], self.decode, strict=True):
            decoded = decode(resize(decoded, level) + level)
        return resize(self.head(decoded + finest), x)
