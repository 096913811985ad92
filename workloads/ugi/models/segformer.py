"""SegFormer-B2 (Xie et al., 2021) with a decoder of width 256."""

import torch
from torch import Tensor, nn

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, conv_norm_relu, resize
from workloads.ugi.models.encoders import PVT_WIDTHS, Pyramid
from workloads.weights.checkpoints import MIT_B2

WIDTH = 256


class SegFormer(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        # MiT-B2 is PVTv2-B2 with narrower feed-forward layers, so none of NVIDIA's code is needed.
        self.encoder = Pyramid(MIT_B2, 332, model="pvt_v2_b2", mlp_ratios=(4, 4, 4, 4), drop_path_rate=0.1)
        self.projections = nn.ModuleList(conv(width, WIDTH) for width in PVT_WIDTHS)
        self.head = nn.Sequential(conv_norm_relu(4 * WIDTH, WIDTH), nn.Dropout2d(0.1), conv(WIDTH, classes))

    def forward(self, x: Tensor) -> Tensor:
        features = self.encoder(x)
        maps = [
            resize(project(feature), features[0])
            for project, feature in zip(self.projections, features, strict=True)
        ]
        return resize(self.head(torch.cat(maps[::-1], 1)), x)
