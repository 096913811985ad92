"""FCBFormer (Sanderson and Matuszewski, 2022): a transformer and a full-size convolutional branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv
from workloads.ugi.models.encoders import PVT_WIDTHS, pvt

LEVELS = (32, 32, 64, 64, 128, 128)
# A quarter of the original's 352 px. The study's FLOP count shows that it was kept at 224 px.
FUSION_SIZE = 88


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *(nn.GroupNorm(32, inputs), nn.SiLU(), conv(inputs, outputs, 3)),
            *(nn.GroupNorm(32, outputs), nn.SiLU(), conv(outputs, outputs, 3)),
        )
        self.shortcut = nn.Identity() if inputs == outputs else conv(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.main(x), self.shortcut(x))


def two_residuals(inputs: int) -> nn.Sequential:
    return nn.Sequential(Residual(inputs, 64), Residual(64, 64))


class ConvolutionalBranch(nn.Module):
    """A U shape in which the output of every layer on the way down is a skip."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([conv(3, LEVELS[0], 3)])
        skips = [LEVELS[0]]
        for level, width in enumerate(LEVELS):
            self.down.extend([Residual(skips[-1], width), Residual(width, width)])
            skips += [width, width]
            if level < len(LEVELS) - 1:
                self.down.append(nn.Conv2d(width, width, 3, 2, 1))
                skips.append(width)
        current = LEVELS[-1]
        self.middle = nn.Sequential(Residual(current, current), Residual(current, current))
        self.up = nn.ModuleList()
        for level, width in reversed(list(enumerate(LEVELS))):
            for last in (False, False, True):
                step = nn.Sequential(Residual(current + skips.pop(), width))
                if last and level:
                    step.append(nn.Upsample(scale_factor=2)).append(conv(width, width, 3))
                self.up.append(step)
                current = width

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        decoded: Tensor = self.middle(x)
        for step in self.up:
            decoded = step(torch.cat([decoded, skips.pop()], 1))
        return decoded


class FCBFormer(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        # 88 at both published sizes, 224 and 352, and never below the finest feature or above the image.
        self.fusion_size = min(max(FUSION_SIZE, image_size // 4), image_size * FUSION_SIZE // 224)
        self.encoder = pvt(stochastic_depth=0.0)
        self.emphasis = nn.ModuleList(two_residuals(width) for width in PVT_WIDTHS)
        self.aggregation = nn.ModuleList(two_residuals(2 * 64) for _ in PVT_WIDTHS[1:])
        self.convolutional = ConvolutionalBranch()
        self.head = nn.Sequential(two_residuals(64 + LEVELS[0]), conv(64, classes))

    def forward(self, x: Tensor) -> Tensor:
        *maps, fused = [
            F.interpolate(emphasise(feature), self.fusion_size)
            for emphasise, feature in zip(self.emphasis, self.encoder(x), strict=True)
        ]
        for level, aggregate in zip(maps[::-1], self.aggregation, strict=True):
            fused = aggregate(torch.cat([level, fused], 1))
        logits: Tensor = self.head(torch.cat([F.interpolate(fused, x.shape[-2:]), self.convolutional(x)], 1))
        return logits
