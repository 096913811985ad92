"""U-Mamba-Bot: one Mamba layer, at the bottleneck."""

from workloads.ugi.models.mamba.umamba import WIDTHS, MambaLayer, UMamba


class UMambaBot(UMamba):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__(classes, deep_supervision, {5: MambaLayer(WIDTHS[5])})
