"""Swin-UMamba† (Liu et al., 2024), called Swin-UMamba-D here: VMamba blocks in the decoder too."""

import torch
from torch import Tensor, nn

from workloads.ugi.models.mamba.layers import NnUNetModel
from workloads.ugi.models.mamba.vmamba import VMamba, channels_first, vss_stage

DROPS = {384: (0.2, 0.16), 192: (0.12, 0.08), 96: (0.04, 0.0)}  # by the width of the decoder's stage


class PatchExpanding(nn.Module):
    """Unfolds each token into a square of tokens."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.patch = (side, side, outputs)
        self.project = nn.Linear(inputs, side * side * outputs, bias=False)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        patches = self.project(x).unflatten(3, self.patch)
        expanded: Tensor = self.norm(patches.transpose(2, 3).flatten(3, 4).flatten(1, 2))
        return expanded


class SwinUMambaD(NnUNetModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__((96, 96, 192), classes, deep_supervision)
        self.encoder = VMamba()
        self.enlarge = nn.ModuleList(PatchExpanding(2 * width, width, 2) for width in DROPS)
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * width, width), vss_stage(width, drops))
            for width, drops in DROPS.items()
        )
        self.finish = PatchExpanding(96, 96, 4)
        self.reset_convolutions()

    def maps(self, x: Tensor) -> list[Tensor]:
        *skips, x = self.encoder(x)
        maps = []
        for enlarge, stage in zip(self.enlarge, self.stages, strict=True):
            x = stage(torch.cat([enlarge(x), skips.pop()], 3))
            maps.append(x)
        return [channels_first(features) for features in (self.finish(x), *reversed(maps))]
