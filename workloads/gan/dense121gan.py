"""A pix2pix decoder on a frozen DenseNet-121, reconstructed from the paper's text and counts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import timm
import torch
from torch import Tensor, nn

from workloads.gan.generators import Generator
from workloads.gan.layers import RELU, Layer, Stage, up
from workloads.weights import DENSENET121, load_strictly, read_state

TAPS = {"denseblock3": 1024, "denseblock2": 512, "denseblock1": 256, "norm0": 64}  # deepest first
WIDTHS = (512, 256, 128, 64)


class Dense121GAN(Generator):
    def __init__(self, weights: Path | None, skips: int, unfreeze_last_block: bool) -> None:
        super().__init__()
        densenet = timm.create_model("densenet121", num_classes=0)
        if weights is not None:
            state = read_state(weights, DENSENET121)
            load_strictly(densenet, state, DENSENET121, tensors=604, spare=("classifier.",))
        self.encoder = densenet.get_submodule("features").requires_grad_(False)
        self.last_block.requires_grad_(unfreeze_last_block)
        self.unfrozen, self.taps = unfreeze_last_block, list(TAPS)[:skips]
        self.decoder, inputs = nn.ModuleList(), 1024
        for tap, width in zip(TAPS, WIDTHS, strict=True):
            joined = TAPS[tap] if tap in self.taps else 0
            self.decoder.append(Stage(up(inputs, width), RELU, joined=joined))
            inputs = width + joined
        self.head = Layer(up(inputs, 3))
        self.train()

    @property
    def last_block(self) -> nn.Module:
        return self.encoder.get_submodule("denseblock4")

    def train(self, mode: bool = True) -> Self:
        """As in Keras: a frozen batch norm keeps its stored statistics, an unfrozen one uses the batch's."""
        super().train(mode)
        self.encoder.eval()
        self.last_block.train(mode and self.unfrozen)
        return self

    @torch.no_grad()
    def frozen_features(self, x: Tensor) -> list[Tensor]:
        """The output of the last frozen layer, and then the kept taps."""
        tapped = {}
        for name, layer in self.encoder.named_children():
            if self.unfrozen and layer is self.last_block:
                break
            tapped[name] = x = layer(x)
        return [x, *(tapped[name] for name in self.taps)]

    def logits(self, x: Tensor, features: Sequence[Tensor]) -> Tensor:
        x, *taps = features
        if self.unfrozen:
            x = self.encoder.get_submodule("norm5")(self.last_block(x))
        for level, stage in enumerate(self.decoder):
            x = stage(x, *taps[level : level + 1])
        logits: Tensor = self.head(x)
        return logits
