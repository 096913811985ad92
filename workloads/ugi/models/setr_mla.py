"""SETR with multi-level aggregation (Zheng et al., 2021) on ViT-B/16."""

import torch
from torch import Tensor, nn

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, conv_norm_relu, double_conv, resize
from workloads.ugi.models.encoders import VIT_WIDTH, Transformer

TAPS = [2, 5, 8, 11]
WIDTH = 256
AUXILIARY_WEIGHT = 0.4


class SetrMla(SegmentationModel):
    mean = std = (0.5, 0.5, 0.5)

    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = Transformer(image_size // 16, 147, unused=("norm.",), final_norm=False)
        # Each of these lists runs from the deepest tap to the shallowest.
        self.norms = nn.ModuleList(nn.LayerNorm(VIT_WIDTH, eps=1e-6) for _ in TAPS)
        self.reduce = nn.ModuleList(conv_norm_relu(VIT_WIDTH, WIDTH) for _ in TAPS)
        self.smooth = nn.ModuleList(conv_norm_relu(WIDTH, WIDTH, 3) for _ in TAPS)
        self.enlarge = nn.ModuleList(
            nn.Sequential(double_conv(WIDTH, 128), nn.UpsamplingBilinear2d(scale_factor=4)) for _ in TAPS
        )
        self.head = conv(len(TAPS) * 128, classes, 3)
        self.auxiliary = nn.ModuleList(conv(WIDTH, classes, bias=False) for _ in TAPS if deep_supervision)

    def streams(self, x: Tensor) -> list[Tensor]:
        taps = self.encoder.network.forward_intermediates(x, TAPS, output_fmt="NLC", intermediates_only=True)
        sums: list[Tensor] = []
        for tap, norm, reduce in zip(taps[::-1], self.norms, self.reduce, strict=True):
            level = reduce(self.encoder.as_map(norm(tap)))
            sums.append(sums[-1] + level if sums else level)
        return [smooth(total) for smooth, total in zip(self.smooth, sums, strict=True)]

    def predict(self, streams: list[Tensor], x: Tensor) -> Tensor:
        enlarged = [enlarge(stream) for enlarge, stream in zip(self.enlarge, streams, strict=True)]
        return resize(self.head(torch.cat(enlarged[::-1], 1)), x)

    def forward(self, x: Tensor) -> Tensor:
        return self.predict(self.streams(x), x)

    def outputs(self, x: Tensor) -> list[tuple[float, Tensor]]:
        streams = self.streams(x)
        sides = [head(stream) for head, stream in zip(self.auxiliary, streams, strict=False)]
        return [(1.0, self.predict(streams, x)), *[(AUXILIARY_WEIGHT, resize(side, x)) for side in sides]]
