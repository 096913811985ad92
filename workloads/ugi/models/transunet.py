"""TransUNet (Chen et al., 2021): ResNet-50 features, ViT-B on the deepest, and a decoder with three skips."""

from torch import Tensor, nn

from workloads.ugi.models.base import SegmentationModel
from workloads.ugi.models.blocks import SkipDecoder, conv, conv_norm_relu, double_conv
from workloads.ugi.models.encoders import VIT_WIDTH, Transformer, resnet_to_stride_16

STAGES = ((512 + 512, 256), (256 + 256, 128), (128 + 64, 64), (64, 16))
DROPOUT = 0.1


class TransUNet(SegmentationModel):
    def __init__(self, classes: int, image_size: int, deep_supervision: bool = False) -> None:
        super().__init__()
        self.encoder = resnet_to_stride_16(third_stage=9)
        self.transformer = Transformer(
            image_size // 16, 147, patch=1, unused=("patch_embed.",), in_chans=1024, pos_drop_rate=DROPOUT
        )
        for block in self.transformer.network.blocks:  # timm's own option would drop in attention too
            block.mlp.drop1.p = block.mlp.drop2.p = DROPOUT
        self.reduce = conv_norm_relu(VIT_WIDTH, 512, 3)
        stages = [double_conv(*widths) for widths in STAGES]
        self.decoder = SkipDecoder(nn.UpsamplingBilinear2d(scale_factor=2), stages)
        self.head = conv(16, classes, 3)

    def forward(self, x: Tensor) -> Tensor:
        *skips, deepest = self.encoder(x)
        tokens = self.transformer.network.forward_features(deepest)
        logits: Tensor = self.head(self.decoder(self.reduce(self.transformer.as_map(tokens)), skips))
        return logits
