"""SwinV2-T (Liu et al., 2022) with UPerNet."""

from pathlib import Path

from timm.models.swin_transformer_v2 import checkpoint_filter_fn
from torch import Tensor

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import resize
from workloads.ugi.models.encoders import Pyramid
from workloads.ugi.models.upernet import UPerNet
from workloads.weights.checkpoints import SWINV2_TINY

TRAINED_WINDOWS = (16, 16, 16, 8)


class SwinV2(Pyramid):
    def __init__(self, image_size: int) -> None:
        # One window covers the third stage, as it did in pre-training, up to the size it had there.
        window = min(image_size // 16, TRAINED_WINDOWS[0])
        super().__init__(
            SWINV2_TINY,
            217,
            spare=("norm.",),
            img_size=image_size,
            window_size=window,
            pretrained_window_sizes=TRAINED_WINDOWS,
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return [feature.permute(0, 3, 1, 2) for feature in super().forward(x)]

    def read(self, folder: Path) -> dict[str, Tensor]:
        # Drops the tables that depend on the window, and renames Microsoft's own file.
        return checkpoint_filter_fn(super().read(folder), self.network)


class SwinV2UPerNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = SwinV2(image_size)
        self.decoder = UPerNet(classes)

    def forward(self, x: Tensor) -> Tensor:
        return resize(self.decoder(self.encoder(x)), x)
