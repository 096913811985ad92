"""Dilated SegNet (Tomar et al., 2023): dilated pooling of every ResNet-50 level into one bottleneck."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import ChannelGate, SkipDecoder, SpatialGate, conv, conv_norm, conv_norm_relu
from workloads.ugi.models.encoders import resnet_to_stride_16

STAGES = ((256 + 512, 256), (256 + 256, 128), (128 + 64, 64), (64 + 3, 32))


class DilatedPooling(nn.Module):
    def __init__(self, width: int, shrink: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            conv_norm_relu(width, 64, 3, dilation=d, bias=True) for d in (1, 3, 6, 9)
        )
        self.reduce = conv_norm_relu(4 * 64, 64, bias=True)
        self.pool = nn.MaxPool2d(shrink) if shrink > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        pooled: Tensor = self.pool(self.reduce(torch.cat([branch(x) for branch in self.branches], 1)))
        return pooled


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            conv_norm_relu(inputs, outputs, 3, bias=True), conv_norm(outputs, outputs, 3, bias=True)
        )
        self.shortcut = conv_norm(inputs, outputs, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.main(x) + self.shortcut(x), inplace=True)


class DilatedSegNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = resnet_to_stride_16()
        self.pooling = nn.ModuleList(
            DilatedPooling(*level) for level in ((64, 8), (256, 4), (512, 2), (1024, 1))
        )
        stages = [
            nn.Sequential(Residual(inputs, width), Residual(width, width), ChannelGate(width), SpatialGate())
            for inputs, width in STAGES
        ]
        self.decoder = SkipDecoder(nn.UpsamplingBilinear2d(scale_factor=2), stages)
        self.head = conv(32, classes)

    def forward(self, x: Tensor) -> Tensor:
        features = self.encoder(x)
        pooled = torch.cat([pool(feature) for pool, feature in zip(self.pooling, features, strict=True)], 1)
        logits: Tensor = self.head(self.decoder(pooled, [x, *features[:-1]]))
        return logits
