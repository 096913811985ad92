"""Convolutions with few channels on one side, as one matrix product and one Triton kernel.

Tensor cores want many channels on both sides, so cuDNN is slow at each network's first and last layer.
Laying a kernel's taps out as channels fills the thin side: `_gather` gathers them, and its adjoint
`_overlap` adds them back up.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.nn import functional


class Geometry(NamedTuple):
    """A convolution from the thin map, of this size, to the map of its patches."""

    channels: int
    height: int
    width: int
    kernel: int
    stride: int
    padding: int

    def patches_along(self, side: int) -> int:
        return (side + 2 * self.padding - self.kernel) // self.stride + 1

    @property
    def taps(self) -> int:
        """Rounded up to whole 16-byte loads; the spare ones are zero."""
        return -(-(self.kernel**2) * self.channels // 8) * 8

    def arguments(self) -> tuple[int, ...]:
        return *self, self.patches_along(self.height), self.patches_along(self.width), self.taps


Map = Callable[[Tensor, Geometry], Tensor]


def thin_conv(conv: nn.Conv2d | nn.ConvTranspose2d, x: Tensor) -> Tensor:
    """`conv(x)` without its bias. One with few outputs must be transposed, or have stride 1."""
    kernel, stride, padding = conv.kernel_size[0], conv.stride[0], int(conv.padding[0])
    if torch.is_autocast_enabled(x.device.type):
        x = x.to(torch.get_autocast_dtype(x.device.type))
    x, weight = x.permute(0, 2, 3, 1), conv.weight
    if conv.in_channels < conv.out_channels:
        shape = Geometry(conv.in_channels, x.shape[1], x.shape[2], kernel, stride, padding)
        patches = _Linear.apply(x, shape, _gather, _overlap)
        return functional.linear(patches, _matrix(weight, shape)).permute(0, 3, 1, 2)
    if not conv.transposed:
        weight, padding = weight.flip(2, 3).transpose(0, 1), kernel - 1 - padding
    height, width = ((side - 1) * stride - 2 * padding + kernel for side in x.shape[1:3])
    shape = Geometry(conv.out_channels, height, width, kernel, stride, padding)
    result: Tensor = _Linear.apply(x @ _matrix(weight, shape), shape, _overlap, _gather)
    return result.permute(0, 3, 1, 2)


def _matrix(weight: Tensor, shape: Geometry) -> Tensor:
    matrix = weight.permute(0, 2, 3, 1).flatten(1)
    spare = shape.taps - matrix.shape[1]
    return functional.pad(matrix, (0, spare)) if spare else matrix


def _gather(thin: Tensor, shape: Geometry) -> Tensor:
    rows, columns = shape.patches_along(shape.height), shape.patches_along(shape.width)
    patches = thin.new_empty((len(thin), rows, columns, shape.taps))
    grid = (triton.cdiv(patches[0].numel(), 1024), len(thin))
    _gather_kernel[grid](thin.contiguous(), patches, *shape.arguments(), BLOCK=1024)
    return patches


def _overlap(patches: Tensor, shape: Geometry) -> Tensor:
    thin = patches.new_empty((len(patches), shape.height, shape.width, shape.channels))
    grid = (triton.cdiv(thin[0].numel(), 128), len(thin))
    _overlap_kernel[grid](thin, patches.contiguous(), *shape.arguments(), BLOCK=128)
    return thin


class _Linear(torch.autograd.Function):
    """A linear map, whose gradient is its adjoint."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shape: Geometry, function: Map, adjoint: Map) -> Tensor:
        ctx.shape, ctx.adjoint = shape, adjoint
        return function(x, shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.adjoint(gradient, ctx.shape), None, None, None


@triton.jit
def _gather_kernel(
    thin, patches, CHANNELS: tl.constexpr, HEIGHT: tl.constexpr, WIDTH: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, TAPS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    sample, at = tl.program_id(1).to(tl.int64), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    patch, tap = at // TAPS, at % TAPS
    row = patch // COLUMNS * STRIDE - PADDING + tap // (KERNEL * CHANNELS)
    across = (patch % COLUMNS * STRIDE - PADDING) * CHANNELS + tap % (KERNEL * CHANNELS)
    inside = (row >= 0) & (row < HEIGHT) & (across >= 0) & (across < WIDTH * CHANNELS)
    thin += sample * (HEIGHT * WIDTH * CHANNELS)
    values = tl.load(
        thin + row * (WIDTH * CHANNELS) + across, inside & (tap < KERNEL * KERNEL * CHANNELS), 0.0
    )
    tl.store(patches + sample * (ROWS * COLUMNS * TAPS) + at, values, at < ROWS * COLUMNS * TAPS)


@triton.jit
def _overlap_kernel(
    thin, patches, CHANNELS: tl.constexpr, HEIGHT: tl.constexpr, WIDTH: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, TAPS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    sample, at = tl.program_id(1).to(tl.int64), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row, column = at // (WIDTH * CHANNELS) + PADDING, at // CHANNELS % WIDTH + PADDING
    patches += sample * (ROWS * COLUMNS * TAPS) + at % CHANNELS
    total = tl.zeros([BLOCK], tl.float32)
    for up in tl.static_range(KERNEL // STRIDE):
        for left in tl.static_range(KERNEL // STRIDE):
            patch_row, patch_column = row // STRIDE - up, column // STRIDE - left
            tap = (row % STRIDE + up * STRIDE) * KERNEL + column % STRIDE + left * STRIDE
            inside = (patch_row >= 0) & (patch_row < ROWS) & (patch_column >= 0) & (patch_column < COLUMNS)
            place = (patch_row * COLUMNS + patch_column) * TAPS + tap * CHANNELS
            total += tl.load(patches + place, inside, 0.0).to(tl.float32)
    tl.store(thin + sample * (HEIGHT * WIDTH * CHANNELS) + at, total, at < HEIGHT * WIDTH * CHANNELS)
