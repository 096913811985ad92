"""ConvNeXt-T (Liu et al., 2022) with UPerNet."""

from torch import Tensor

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import resize
from workloads.ugi.models.encoders import Pyramid
from workloads.ugi.models.upernet import UPerNet
from workloads.weights.checkpoints import CONVNEXT_TINY


class ConvNeXtUPerNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = Pyramid(CONVNEXT_TINY, 178)
        self.decoder = UPerNet(classes)

    def forward(self, x: Tensor) -> Tensor:
        return resize(self.decoder(self.encoder(x)), x)
