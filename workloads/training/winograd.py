"""Float32 convolutions on a CPU with a quarter of the multiplications.

PyTorch's own run near the processor's peak, so only doing less helps. Winograd's method, which cuDNN also
uses, transforms 6 × 6 tiles so that a convolution becomes 36 matrix products. It rounds to about 2e-6.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

POINTS = (0, 1, -1, 0.5, -2)  # at which Toom and Cook's polynomials are evaluated, besides infinity
TILE = len(POINTS) + 1
# With fewer channels or tiles, the transforms cost more than the products save.
FEWEST_CHANNELS, FEWEST_TILES = 64, 96
TILES_AT_ONCE = 512  # so that they stay in the cache, unless one image has more


def use_winograd(module: nn.Module) -> None:
    """From now on, its convolutions take this way wherever that is faster."""
    for layer in module.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.kernel_size in ((3, 3), (4, 4))
            and layer.padding in ((0, 0), (1, 1))
            and (layer.stride, layer.dilation, layer.groups) == ((1, 1), (1, 1), 1)
            and layer.padding_mode == "zeros"
            and min(layer.in_channels, layer.out_channels) >= FEWEST_CHANNELS
        ):
            layer.__class__ = WinogradConv2d


class WinogradConv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if not self._repays(x):
            return super().forward(x)
        y: Tensor = _Convolution.apply(x, self.weight, self.padding[0])
        return y if self.bias is None else y + self.bias.view(-1, 1, 1)

    def _repays(self, x: Tensor) -> bool:
        return (
            (x.is_cpu, x.dtype, x.ndim) == (True, torch.float32, 4)
            and not torch.is_autocast_enabled("cpu")
            and min(x.shape[2:]) >= TILE
            and x[:, 0].numel() >= FEWEST_TILES * (TILE + 1 - self.kernel_size[0]) ** 2
        )


class _Convolution(torch.autograd.Function):
    """Keeps its input and not the tiles, which are over twice as large."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, padding: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        return _Tiling(x, weight.shape[-1], padding).convolve(weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        kernel, d_x, d_weight = weight.shape[-1], None, None
        if ctx.needs_input_grad[0]:
            d_x = _Tiling(gradient, kernel, kernel - 1 - ctx.padding).convolve(weight, adjoint=True)
        if ctx.needs_input_grad[1]:
            d_weight = _Tiling(x, kernel, ctx.padding).weight_gradient(gradient)
        return d_x, d_weight, None


class _Tiling:
    """Images cut into overlapping tiles, each of which gives a square of `side` outputs."""

    def __init__(self, x: Tensor, kernel: int, padding: int) -> None:
        self.kernel, self.padding, self.side = kernel, padding, TILE + 1 - kernel
        self.size = [length + 2 * padding - kernel + 1 for length in x.shape[2:]]
        self.down, self.across = (-(-length // self.side) for length in self.size)
        self.x, self.together = x, max(1, TILES_AT_ONCE // (self.down * self.across))
        self.of_filters, self.of_tiles, self.of_outputs = _transforms(kernel)

    def convolve(self, weight: Tensor, *, adjoint: bool = False) -> Tensor:
        """The result is laid out in memory as the filters are."""
        taps = weight.flatten(2).mT.contiguous()
        filters = _each(self.of_filters.flip(1) if adjoint else self.of_filters, taps).transpose(0, 1)
        filters = filters if adjoint else filters.mT
        layout = torch.contiguous_format if weight.is_contiguous() else torch.channels_last
        y = torch.empty(len(self.x), filters.shape[2], *self.size, dtype=weight.dtype, memory_format=layout)
        for images, outputs in zip(self.x.split(self.together), y.split(self.together), strict=True):
            tiles = self._tiles(images)
            products = y.new_empty(tiles.shape[1], TILE**2, y.shape[1])
            torch.bmm(tiles, filters, out=products.transpose(0, 1))
            squares = _each(self.of_outputs, products).view(
                -1, self.down, self.across, self.side, self.side, y.shape[1]
            )
            whole = squares.transpose(2, 3).flatten(3, 4).flatten(1, 2)
            outputs.copy_(whole[:, : self.size[0], : self.size[1]].permute(0, 3, 1, 2))
        return y

    def weight_gradient(self, gradient: Tensor) -> Tensor:
        total = gradient.new_zeros(gradient.shape[1], TILE**2, self.x.shape[1])
        for images, outputs in zip(self.x.split(self.together), gradient.split(self.together), strict=True):
            squares = self._cut(outputs, self.side, 0, self.of_outputs.T)
            total.transpose(0, 1).baddbmm_(squares.mT, self._tiles(images))
        return _each(self.of_filters.T, total).mT.view(len(total), -1, self.kernel, self.kernel)

    def _tiles(self, images: Tensor) -> Tensor:
        return self._cut(images, TILE, self.padding, self.of_tiles)

    def _cut(self, images: Tensor, span: int, padding: int, transform: Tensor) -> Tensor:
        """(36, tiles, channels), from squares of `span` pixels."""
        below, right = (
            (count - 1) * self.side + span - padding - length
            for count, length in zip((self.down, self.across), images.shape[2:], strict=True)
        )
        padded = functional.pad(
            images.permute(0, 2, 3, 1), (0, 0, padding, right, padding, below)
        ).contiguous()
        squares = padded.unfold(1, span, self.side).unfold(2, span, self.side).movedim(3, 5)
        return _each(transform, squares.reshape(-1, span**2, images.shape[1])).transpose(0, 1)


def _each(transform: Tensor, squares: Tensor) -> Tensor:
    """Of (count, pixels, channels), a square at a time: one product over them all would thrash the cache."""
    return torch.bmm(transform.expand(len(squares), -1, -1), squares)


@cache
def _transforms(kernel: int) -> tuple[Tensor, ...]:
    """For a filter, a tile and its outputs, each flattened."""

    def evaluation(terms: int) -> Tensor:
        powers = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([powers, torch.eye(terms)[-1:]])

    one_way = evaluation(kernel), evaluation(TILE).inverse().T, evaluation(TILE + 1 - kernel).T
    return tuple(torch.kron(each.contiguous(), each.contiguous()).float() for each in one_way)
