"""First-generation ("vanilla") VMamba-T. Between its layers, maps are (b, H, W, C)."""

from collections.abc import Iterable
from pathlib import Path

from timm.layers.drop import DropPath
from torch import Tensor, nn
from torch.nn import functional as F

from workloads.ugi.models.base import Encoder
from workloads.ugi.models.blocks import conv
from workloads.ugi.models.mamba.layers import StateSpace
from workloads.ugi.models.mamba.vmamba_checkpoint import with_our_layout
from workloads.weights import VMAMBA_TINY, load_strictly, read_state

WIDTHS = (96, 192, 384, 768)
DEPTHS = (2, 2, 9, 2)
MAX_DROP = 0.2


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


class VssBlock(nn.Module):
    """A gated scan along rows and columns, both ways, added to the input."""

    def __init__(self, width: int, drop: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.in_proj = nn.Linear(width, 4 * width, bias=False)
        self.conv2d = conv(2 * width, 2 * width, 3, groups=2 * width)
        self.scan = StateSpace(width, directions=4)
        self.out_norm = nn.LayerNorm(2 * width)
        self.out_proj = nn.Linear(2 * width, width, bias=False)
        self.drop = DropPath(drop)

    def forward(self, x: Tensor) -> Tensor:
        signal, gate = self.in_proj(self.norm(x)).chunk(2, dim=3)
        u = F.silu(channels_last(self.conv2d(channels_first(signal))))
        y = self.scan(u.flatten(1, 2), height=x.shape[1]).view_as(gate)
        update: Tensor = self.drop(self.out_proj(self.out_norm(y) * F.silu(gate)))
        return x + update


def vss_stage(width: int, drops: Iterable[float]) -> nn.Sequential:
    return nn.Sequential(*(VssBlock(width, drop) for drop in drops))


class PatchMerging(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        # Each 2×2 patch is read down its columns, as the checkpoint expects.
        patches = x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2, 5).flatten(3)
        merged: Tensor = self.reduction(self.norm(patches))
        return merged


class VMamba(Encoder):
    """Gives four maps: what each stage puts out, or with `stage_inputs` what it takes in.

    In that case nothing reads the last stage, and it is left out.
    """

    def __init__(self, inputs: int = 3, patch: int = 4, *, stage_inputs: bool = False) -> None:
        super().__init__()
        self.stage_inputs = stage_inputs
        self.patch_embed = nn.ModuleDict(
            {"proj": nn.Conv2d(inputs, WIDTHS[0], patch, patch), "norm": nn.LayerNorm(WIDTHS[0])}
        )
        drops = [MAX_DROP * block / (sum(DEPTHS) - 1) for block in range(sum(DEPTHS))]
        self.stages = nn.ModuleList(
            vss_stage(WIDTHS[stage], drops[sum(DEPTHS[:stage]) :][: DEPTHS[stage]])
            for stage in range(3 if stage_inputs else 4)
        )
        self.merges = nn.ModuleList(PatchMerging(width) for width in WIDTHS[:3])
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)

    def forward(self, x: Tensor) -> list[Tensor]:
        inputs = [self.patch_embed["norm"](channels_last(self.patch_embed["proj"](x)))]
        outputs = []
        for level, stage in enumerate(self.stages):
            outputs.append(stage(inputs[-1]))
            if level < len(self.merges):
                inputs.append(self.merges[level](outputs[-1]))
        return inputs if self.stage_inputs else outputs

    def load_pretrained(self, folder: Path) -> None:
        state = with_our_layout(read_state(folder, VMAMBA_TINY))
        tensors, spare = 208, ["norm.", "head.", "classifier."]
        fresh = () if self.patch_embed["proj"].in_channels == 3 else ("patch_embed.",)
        if fresh:  # it embeds a stem's features, not an image
            tensors -= 4
        if self.stage_inputs:  # VM-UNetV2, whose authors load the first 9 of VMamba-S's 27 blocks
            tensors -= 26
            spare += ["stages.3.", *(f"stages.2.{block}." for block in range(9, 27))]
        load_strictly(self, state, VMAMBA_TINY, tensors=tensors, spare=(*spare, *fresh), fresh=fresh)
