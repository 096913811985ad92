"""Layers that several models share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Kernel = int | tuple[int, int]


def conv(
    inputs: int, outputs: int, kernel: Kernel = 1, *, dilation: int = 1, groups: int = 1, bias: bool = True
) -> nn.Conv2d:
    """A convolution that keeps the size of the map."""
    height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (height // 2 * dilation, width // 2 * dilation)
    return nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, groups=groups, bias=bias)


def conv_norm(
    inputs: int, outputs: int, kernel: Kernel = 1, *, dilation: int = 1, groups: int = 1, bias: bool = False
) -> nn.Sequential:
    layer = conv(inputs, outputs, kernel, dilation=dilation, groups=groups, bias=bias)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def conv_norm_relu(
    inputs: int, outputs: int, kernel: Kernel = 1, *, dilation: int = 1, groups: int = 1, bias: bool = False
) -> nn.Sequential:
    layers = conv_norm(inputs, outputs, kernel, dilation=dilation, groups=groups, bias=bias)
    return layers.append(nn.ReLU(inplace=True))


def double_conv(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_norm_relu(inputs, outputs, 3), conv_norm_relu(outputs, outputs, 3))


def resize(x: Tensor, like: Tensor | Sequence[int], aligned: bool = False) -> Tensor:
    """Bilinear resizing to a size, or to that of another map."""
    size = tuple(like.shape[-2:] if isinstance(like, Tensor) else like)
    if x.shape[-2:] == size:
        return x
    resized: Tensor = F.interpolate(x, size, mode="bilinear", align_corners=aligned)
    return resized


class ChannelGate(nn.Module):
    """Scales each channel by what a small network makes of all channels' means and maxima."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(
            conv(width, width // 16, bias=False), nn.ReLU(), conv(width // 16, width, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = F.adaptive_avg_pool2d(x, 1), x.amax((2, 3), keepdim=True)
        return x * torch.sigmoid(self.bottleneck(mean) + self.bottleneck(peak))


class SpatialGate(nn.Module):
    """Scales each pixel by what a 7×7 filter makes of the means and maxima over channels."""

    def __init__(self) -> None:
        super().__init__()
        self.filter = conv(2, 1, 7, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x * torch.sigmoid(self.filter(summary))


class SkipDecoder(nn.Module):
    """Enlarges, joins the next skip while there is one, and applies a stage; once for each stage."""

    def __init__(self, enlarge: nn.Module, stages: Sequence[nn.Module]) -> None:
        super().__init__()
        self.enlarge, self.stages = enlarge, nn.ModuleList(stages)

    def forward(self, x: Tensor, skips: Sequence[Tensor]) -> Tensor:
        """`skips` are in the encoder's order, finest first."""
        waiting = list(skips)
        for stage in self.stages:
            x = self.enlarge(x)
            x = stage(torch.cat([x, waiting.pop()], 1) if waiting else x)
        return x
