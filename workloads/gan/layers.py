"""The layers that the generators and the discriminator are made of."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

RELU, LEAKY, LINEAR = 0.0, 0.2, 1.0  # an activation is its slope below zero
EPS = 1e-5
THIN = 8  # channels


def down(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 4, 2, 1)


def up(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)


def reflect(x: Tensor, width: int) -> Tensor:
    return functional.pad(x, (width,) * 4, "reflect") if width else x


class Layer(nn.Module):
    """A convolution, which a network's last layer is and the others begin with."""

    def __init__(self, conv: nn.Conv2d | nn.ConvTranspose2d) -> None:
        super().__init__()
        assert conv.bias is not None
        nn.init.normal_(conv.weight, std=0.02)
        nn.init.zeros_(conv.bias)
        self.conv = conv
        self.fused = False  # True: run on this package's Triton kernels

    def forward(self, x: Tensor) -> Tensor:
        if self.fused:
            return self.without_bias(x) + self.conv.get_parameter("bias").view(-1, 1, 1)
        result: Tensor = self.conv(x)
        return result

    def without_bias(self, x: Tensor) -> Tensor:
        conv = self.conv
        if min(conv.in_channels, conv.out_channels) < THIN:
            from workloads.gan.thin_conv import thin_conv

            return thin_conv(conv, x)
        if isinstance(conv, nn.Conv2d):
            return functional.conv2d(x, conv.weight, None, conv.stride, conv.padding)
        assert not isinstance(conv.padding, str)
        return functional.conv_transpose2d(
            x, conv.weight, None, conv.stride, conv.padding, conv.output_padding
        )


class Stage(Layer):
    """Convolution, `joined` more channels beside it, instance norm, activation, reflection padding."""

    def __init__(
        self,
        conv: nn.Conv2d | nn.ConvTranspose2d,
        slope: float,
        *,
        norm: bool = True,
        joined: int = 0,
        pad: int = 0,
    ) -> None:
        super().__init__(conv)
        self.slope, self.pad = slope, pad
        self.norm = nn.InstanceNorm2d(conv.out_channels + joined, EPS, affine=True) if norm else None

    def forward(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        # The norm subtracts each channel's mean, and with it the convolution's bias.
        x = self.without_bias(x) if self.fused else self.conv(x)
        if beside is not None:
            x = torch.cat([x, beside.to(x.dtype)], dim=1)
        if self.fused:
            from workloads.gan.fused_norm import norm_activate_pad

            scale, shift = (
                self.norm.weight if self.norm else None,
                (self.norm or self.conv).get_parameter("bias"),
            )
            return norm_activate_pad(x, scale, shift, self.slope, self.pad, EPS)
        if self.norm is not None:
            x = self.norm(x)
        return reflect(x if self.slope == LINEAR else functional.leaky_relu(x, self.slope), self.pad)
