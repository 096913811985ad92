"""timm's encoders, each tied to the checkpoint it starts from."""

from pathlib import Path
from typing import Any

import timm
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor

from workloads.ugi.models.base import Encoder
from workloads.weights import Checkpoint, load_strictly, read_state
from workloads.weights.checkpoints import PVT_V2_B2, RES2NET50, RESNET50, VIT_BASE

PVT_WIDTHS = (64, 128, 320, 512)
VIT_WIDTH = 768


class Pyramid(Encoder):
    """Gives a list of feature maps, finest first. `tensors`, `spare` and `fresh` are `load_strictly`'s."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        tensors: int,
        *,
        model: str = "",
        spare: tuple[str, ...] = (),
        fresh: tuple[str, ...] = (),
        **options: Any,
    ) -> None:
        super().__init__()
        self.checkpoint, self.tensors, self.fresh = checkpoint, tensors, fresh
        self.spare = ("fc.", "head.", *spare)
        self.network = timm.create_model(model or checkpoint.name, features_only=True, **options)

    def forward(self, x: Tensor) -> list[Tensor]:
        return list(self.network(x))

    def read(self, folder: Path) -> dict[str, Tensor]:
        return read_state(folder, self.checkpoint)

    def load_pretrained(self, folder: Path) -> None:
        state = self.read(folder)
        load_strictly(
            self.network, state, self.checkpoint, tensors=self.tensors, spare=self.spare, fresh=self.fresh
        )


def resnet_to_stride_16(third_stage: int = 6) -> Pyramid:
    """ResNet-50 without its last stage. Blocks beyond its own six are new, and start as identities."""
    added = tuple(f"layer3.{block}." for block in range(6, third_stage))
    layers = (3, 4, third_stage, 1)  # timm builds the last stage before it cuts it off
    return Pyramid(RESNET50, 215, spare=("layer4.",), fresh=added, layers=layers, out_indices=(0, 1, 2, 3))


def res2net(*levels: int) -> Pyramid:
    """Level 0 is the stem before its pooling, and 1 to 4 are the stages."""
    return Pyramid(RES2NET50, 435, out_indices=levels)


def pvt(stochastic_depth: float) -> Pyramid:
    return Pyramid(PVT_V2_B2, 332, drop_path_rate=stochastic_depth)


class Transformer(Encoder):
    """ViT-B without its class token, on a square grid of patches."""

    def __init__(
        self, grid: int, tensors: int, *, patch: int = 16, unused: tuple[str, ...], **options: Any
    ) -> None:
        """`unused` names the parts of the checkpoint that this model replaces or does without."""
        super().__init__()
        self.grid, self.tensors, self.unused = grid, tensors, unused
        self.network: Any = timm.create_model(
            VIT_BASE.name,
            img_size=grid * patch,
            patch_size=patch,
            class_token=False,
            global_pool="",
            num_classes=0,
            **options,
        )

    def as_map(self, tokens: Tensor) -> Tensor:
        return tokens.view(-1, self.grid, self.grid, VIT_WIDTH).permute(0, 3, 1, 2)

    def load_pretrained(self, folder: Path) -> None:
        state = read_state(folder, VIT_BASE)
        if "pos_embed" in state and state["pos_embed"].shape == (1, 1 + 14 * 14, VIT_WIDTH):
            patches = state["pos_embed"][:, 1:]
            state["pos_embed"] = resample_abs_pos_embed(patches, [self.grid, self.grid], num_prefix_tokens=0)
        spare = ("cls_token", "head.", *self.unused)
        load_strictly(self.network, state, VIT_BASE, tensors=self.tensors, spare=spare, fresh=self.unused)
