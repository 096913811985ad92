"""PVTv2-B2 with the efficient multi-scale convolutional attention decoder (Rahman et al., 2024)."""

from functools import reduce
from itertools import combinations, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import ChannelGate, SpatialGate, conv, conv_norm, conv_norm_relu, resize
from workloads.ugi.models.encoders import PVT_WIDTHS, pvt

WIDTHS = PVT_WIDTHS[::-1]


class MultiScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.widen = conv_norm(width, wide)
        self.scales = nn.ModuleList(conv_norm(wide, wide, kernel, groups=wide) for kernel in (1, 3, 5))
        self.narrow = conv_norm(wide, width)

    def forward(self, x: Tensor) -> Tensor:
        wide = F.relu6(self.widen(x))
        small, medium, large = [F.relu6(scale(wide)) for scale in self.scales]
        mixed = small + medium + large
        shuffled = torch.cat([mixed[:, 0::2], mixed[:, 1::2]], 1)
        return torch.add(x, self.narrow(shuffled))


class SkipGate(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.from_decoder, self.from_skip = (
            conv_norm(width, half, 3, groups=half, bias=True) for _ in range(2)
        )
        self.score = conv_norm(half, 1, bias=True)

    def forward(self, decoded: Tensor, skip: Tensor) -> Tensor:
        return skip * torch.sigmoid(self.score(F.relu(self.from_decoder(decoded) + self.from_skip(skip))))


class Emcad(nn.Module):
    """From four features to four refined maps, coarsest first."""

    def __init__(self) -> None:
        super().__init__()
        self.channel_gates = nn.ModuleList(ChannelGate(width) for width in WIDTHS)
        self.spatial_gate = SpatialGate()  # one for all levels
        self.blocks = nn.ModuleList(MultiScale(width) for width in WIDTHS)
        self.enlarge = nn.ModuleList(
            nn.Sequential(
                nn.Upsample(scale_factor=2), conv_norm_relu(wide, wide, 3, groups=wide), conv(wide, narrow)
            )
            for wide, narrow in pairwise(WIDTHS)
        )
        self.skip_gates = nn.ModuleList(SkipGate(width) for width in WIDTHS[1:])
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.normal_(module.weight, std=0.02)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        maps: list[Tensor] = []
        for level, x in enumerate(features[::-1]):
            if maps:
                decoded = self.enlarge[level - 1](maps[-1])
                x = decoded + self.skip_gates[level - 1](decoded, x)
            maps.append(self.blocks[level](self.spatial_gate(self.channel_gates[level](x))))
        return maps


class PvtEmcad(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = pvt(stochastic_depth=0.1)
        self.decoder = Emcad()
        self.head = conv(WIDTHS[-1], classes)
        self.auxiliary = nn.ModuleList(conv(width, classes) for width in WIDTHS[:-1] if deep_supervision)

    def forward(self, x: Tensor) -> Tensor:
        return resize(self.head(self.decoder(self.encoder(x))[-1]), x)

    def outputs(self, x: Tensor) -> list[tuple[float, Tensor]]:
        """With deep supervision, the sum of every non-empty subset of the four maps has a loss."""
        *coarse, finest = self.decoder(self.encoder(x))
        sides = [head(level) for head, level in zip(self.auxiliary, coarse, strict=False)]
        maps = [resize(logits, x) for logits in (self.head(finest), *sides)]
        subsets = [subset for size in range(len(maps)) for subset in combinations(maps, size + 1)]
        return [(1.0, reduce(torch.add, subset)) for subset in subsets]
