"""U-Mamba (Ma et al., 2024): a residual U-Net on nnU-Net's usual plan, with Mamba layers in the encoder."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from orchestrator.contract import BadInput
from workloads.ugi.models.blocks import conv
from workloads.ugi.models.mamba.layers import NnUNetModel, Residual, StateSpace

WIDTHS = (32, 64, 128, 256, 512, 512)


class MambaLayer(nn.Module):
    """Scans a map's pixels in row order, with the channels as features. It has no residual connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.in_proj = nn.Linear(width, 4 * width, bias=False)
        self.causal = nn.Sequential(
            nn.ZeroPad1d((3, 0)), nn.Conv1d(2 * width, 2 * width, 4, groups=2 * width)
        )
        self.scan = StateSpace(width, directions=1)
        self.out_proj = nn.Linear(2 * width, width, bias=False)

    def mix(self, tokens: Tensor) -> Tensor:
        signal, gate = self.in_proj(self.norm(tokens)).chunk(2, dim=2)
        mixed: Tensor = self.out_proj(self.scan(F.silu(self.causal(signal.mT)).mT) * F.silu(gate))
        return mixed

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(x.flatten(2).mT).mT.view_as(x)


class ChannelMambaLayer(MambaLayer):
    """Scans a map's channels, with the pixels as features. This ties a model to one image size."""

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2] * x.shape[3] != self.in_proj.in_features:
            raise BadInput("umamba-enc takes only the image size that it was built for")
        return self.mix(x.flatten(2)).view_as(x)


def _stage(inputs: int, outputs: int, *, deep: bool, stride: int = 1) -> nn.Sequential:
    blocks = [Residual(inputs, outputs, nn.Conv2d(inputs, outputs, 1, stride), affine=True, stride=stride)]
    if deep:
        blocks.append(Residual(outputs, outputs, nn.Identity(), affine=True))
    return nn.Sequential(*blocks)


class UMamba(NnUNetModel):
    def __init__(self, classes: int, deep_supervision: bool, mamba_after: Mapping[int, MambaLayer]) -> None:
        super().__init__(WIDTHS[:4], classes, deep_supervision)
        self.stem = _stage(3, 32, deep=True)
        self.down = nn.ModuleList(
            _stage(inputs, width, deep=level < 3, stride=2 if level else 1).append(
                mamba_after[level] if level in mamba_after else nn.Identity()
            )
            for level, (inputs, width) in enumerate(zip((32, *WIDTHS), WIDTHS, strict=False))
        )
        self.enlarge = nn.ModuleList(
            nn.Sequential(nn.Upsample(scale_factor=2), conv(WIDTHS[level + 1], WIDTHS[level]))
            for level in range(5)
        )
        # The finest level takes no skip.
        self.up = nn.ModuleList(
            _stage(2 * width if level else width, width, deep=level > 1)
            for level, width in enumerate(WIDTHS[:5])
        )
        self.reset_convolutions()

    def maps(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        skips = [x := stage(x) for stage in self.down]
        maps = []
        for level in reversed(range(5)):
            x = self.enlarge[level](x)
            x = self.up[level](torch.cat([x, skips[level]], 1) if level else x)
            maps.append(x)
        return maps[::-1]
