"""A U-Net decoder on ResNet-50, laid out as in segmentation_models_pytorch."""

from torch import Tensor, nn

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import SkipDecoder, conv, double_conv
from workloads.ugi.models.encoders import Pyramid
from workloads.weights.checkpoints import RESNET50

STAGES = ((2048 + 1024, 256), (256 + 512, 128), (128 + 256, 64), (64 + 64, 32), (32, 16))


class ResNetUNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = Pyramid(RESNET50, 265)
        self.decoder = SkipDecoder(nn.Upsample(scale_factor=2), [double_conv(*widths) for widths in STAGES])
        self.head = conv(16, classes, 3)
        for module in self.decoder.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_uniform_(module.weight, nonlinearity="relu")
        nn.init.xavier_uniform_(self.head.weight)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        *skips, deepest = self.encoder(x)
        logits: Tensor = self.head(self.decoder(deepest, skips))
        return logits
