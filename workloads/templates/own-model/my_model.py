"""A small U-Net to replace with your own network. The sweep file names it as `my_model:build`."""

import torch
from torch import nn


def build(classes: int, image_size: int) -> nn.Module:
    """A network from normalised images (B, 3, S, S) to logits (B, classes, S, S).

    `classes` includes the background, and S is `image_size`.
    """
    return SmallUNet(classes)


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class SmallUNet(nn.Module):
    def __init__(self, classes: int, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        steps = [(widths[level], widths[level + 1]) for level in range(len(widths) - 1)]
        self.stem = block(3, widths[0])
        self.down = nn.ModuleList(block(narrow, wide, stride=2) for narrow, wide in steps)
        self.up = nn.ModuleList(block(wide + narrow, narrow) for narrow, wide in reversed(steps))
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x, skips = self.stem(images), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for up in self.up:
            x = up(torch.cat([nn.functional.interpolate(x, scale_factor=2), skips.pop()], dim=1))
        logits: torch.Tensor = self.head(x)
        return logits
