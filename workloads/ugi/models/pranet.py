"""PraNet (Fan et al., 2020): a coarse global map, refined three times by reverse attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, conv_norm, conv_norm_relu, resize
from workloads.ugi.models.encoders import res2net

WIDTH = 32


class ReceptiveFields(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv_norm(inputs, WIDTH)])
        for size in (3, 5, 7):
            chain = nn.Sequential(
                conv_norm(inputs, WIDTH),
                conv_norm(WIDTH, WIDTH, (1, size)),
                conv_norm(WIDTH, WIDTH, (size, 1)),
                conv_norm(WIDTH, WIDTH, 3, dilation=size),
            )
            self.branches.append(chain)
        self.fuse = conv_norm(4 * WIDTH, WIDTH, 3)
        self.shortcut = conv_norm(inputs, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        fused = self.fuse(torch.cat([branch(x) for branch in self.branches], 1))
        return F.relu(fused + self.shortcut(x), inplace=True)


class PartialDecoder(nn.Module):
    """Multiplies and joins the maps of strides 8, 16 and 32 into logits at stride 8."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.gate_16, self.gate_8_far, self.gate_8_near, self.carry_32 = (
            conv_norm(WIDTH, WIDTH, 3) for _ in range(4)
        )
        self.join_16, self.carry_16 = (conv_norm(2 * WIDTH, 2 * WIDTH, 3) for _ in range(2))
        self.join_8 = conv_norm(3 * WIDTH, 3 * WIDTH, 3)
        self.head = nn.Sequential(conv_norm(3 * WIDTH, 3 * WIDTH, 3), conv(3 * WIDTH, classes))

    def forward(self, r8: Tensor, r16: Tensor, r32: Tensor) -> Tensor:
        deep = resize(r32, r16, aligned=True)
        m16 = self.gate_16(deep) * r16
        m8 = (
            self.gate_8_far(resize(deep, r8, aligned=True))
            * self.gate_8_near(resize(r16, r8, aligned=True))
            * r8
        )
        n16 = self.join_16(torch.cat([m16, self.carry_32(deep)], 1))
        n8 = self.join_8(torch.cat([m8, self.carry_16(resize(n16, r8, aligned=True))], 1))
        logits: Tensor = self.head(n8)
        return logits


def refinement(
    inputs: int, width: int, kernel: int, depth: int, classes: int, last_kernel: int
) -> nn.Sequential:
    middle = (conv_norm_relu(width, width, kernel) for _ in range(depth))
    return nn.Sequential(conv_norm(inputs, width), *middle, conv_norm(width, classes, last_kernel))


class PraNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.deep_supervision = deep_supervision
        self.encoder = res2net(2, 3, 4)
        self.fields = nn.ModuleList(ReceptiveFields(width) for width in (512, 1024, 2048))
        self.decoder = PartialDecoder(classes)
        self.refinements = nn.ModuleList(
            [
                refinement(2048, 256, 5, 3, classes, 1),
                refinement(1024, 64, 3, 2, classes, 3),
                refinement(512, 64, 3, 2, classes, 3),
            ]
        )

    def maps(self, x: Tensor) -> list[Tensor]:
        """The global map and its three refinements."""
        features = self.encoder(x)
        maps = [self.decoder(*[field(feature) for field, feature in zip(self.fields, features, strict=True)])]
        for feature, refine in zip(features[::-1], self.refinements, strict=True):
            logits = resize(maps[-1], feature)
            # The original's 1 − sigmoid(lesion logit) is the probability of background.
            background = logits.softmax(1)[:, :1].to(feature.dtype)
            maps.append(logits + refine(feature * background))
        return maps

    def forward(self, x: Tensor) -> Tensor:
        return resize(self.maps(x)[-1], x)

    def outputs(self, x: Tensor) -> list[tuple[float, Tensor]]:
        if not self.deep_supervision:
            return super().outputs(x)
        return [(1.0, resize(logits, x)) for logits in self.maps(x)[::-1]]
