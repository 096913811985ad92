"""Layers that the VMamba and U-Mamba families share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import conv, resize
from workloads.ugi.scan import STATES, selective_scan


class StateSpace(nn.Module):
    """Derives each token's step, B and C from the token, and scans. It has twice its block's `width`."""

    def __init__(self, width: int, directions: int) -> None:
        super().__init__()
        channels, rank = 2 * width, math.ceil(width / 16)
        self.parts = [rank, STATES, STATES]
        self.selection = _uniform(directions, sum(self.parts), channels)
        self.step_weight = _uniform(directions, channels, rank)
        step = torch.empty(directions, channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())  # the inverse of softplus
        self.log_rates = nn.Parameter(
            torch.arange(1.0, STATES + 1).log()[:, None].repeat(directions, 1, channels)
        )
        self.skip = nn.Parameter(torch.ones(directions, channels))

    def forward(self, u: Tensor, height: int = 1) -> Tensor:
        """(b, L, E) to the same. Projections act on single tokens, so they need no reordering."""
        u = u.contiguous()
        selected = F.linear(u, self.selection.flatten(0, 1)).unflatten(2, self.selection.shape[:2])
        step, B, C = (part.permute(2, 0, 1, 3) for part in selected.split(self.parts, dim=3))
        delta = torch.bmm(step.flatten(1, 2), self.step_weight.mT).unflatten(1, u.shape[:2])
        return selective_scan(u, delta, -self.log_rates.exp(), B, C, self.skip, self.step_bias, height)


def _uniform(*shape: int) -> nn.Parameter:
    bound = shape[-1] ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Residual(nn.Module):
    """Two 3×3 convolutions with instance norm, added to a shortcut. `affine` gives biases and scales."""

    def __init__(
        self, inputs: int, outputs: int, shortcut: nn.Module, *, affine: bool, stride: int = 1
    ) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.main = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=affine),
            nn.InstanceNorm2d(outputs, affine=affine),
            nn.LeakyReLU(),
            conv(outputs, outputs, 3, bias=affine),
            nn.InstanceNorm2d(outputs, affine=affine),
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(self.main(x) + self.shortcut(x))


class NnUNetModel(SegmentationModel):
    """A model in nnU-Net's manner: heads on the finest maps, each loss counting half as much as the last."""

    def __init__(self, widths: Sequence[int], classes: int, deep_supervision: bool) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            conv(width, classes) for width in (widths if deep_supervision else widths[:1])
        )

    def maps(self, x: Tensor) -> list[Tensor]:
        """The decoder's features, finest first."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.heads[0](self.maps(x)[0])
        return logits

    def outputs(self, x: Tensor) -> list[tuple[float, Tensor]]:
        shares = [0.5**level for level in range(len(self.heads))]
        levels = zip(shares, self.heads, self.maps(x), strict=False)
        return [(share / sum(shares), resize(head(features), x)) for share, head, features in levels]

    def reset_convolutions(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=0.01)
                nn.init.zeros_(layer.get_parameter("bias"))
