"""U-Mamba-Enc: a Mamba layer after every second stage, along the longer of pixels and channels."""

from workloads.ugi.models.mamba.umamba import WIDTHS, ChannelMambaLayer, MambaLayer, UMamba


class UMambaEnc(UMamba):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        layers = {}
        for level in (1, 3, 5):
            pixels, width = (image_size // 2**level) ** 2, WIDTHS[level]
            layers[level] = MambaLayer(width) if pixels > width else ChannelMambaLayer(pixels)
        super().__init__(classes, deep_supervision, layers)
