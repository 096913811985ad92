"""Instance norm, activation and reflection padding in one or two Triton kernels each way.

PyTorch transposes a channels-last map for the norm and again for the padding. Here a program takes
a few channels of a stretch of pixels. A small map is one stretch, summed and scaled in one launch;
a large one is summed in parts by a first launch, and each program of the second adds the parts up.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

from __future__ import annotations

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

MOST_PARTS = tl.constexpr(64)
SMALL_MAP = 1024  # pixels


def norm_activate_pad(
    x: Tensor, scale: Tensor | None, shift: Tensor, slope: float, pad: int, eps: float
) -> Tensor:
    """Channels must be a multiple of 32. Without `scale` there is no norm, and `shift` is a bias."""
    x = x.contiguous(memory_format=torch.channels_last)
    result: Tensor = _NormActivatePad.apply(x, scale, shift, {"SLOPE": slope, "PAD": pad}, eps)
    return result


def _launch(kernel: Any, x: Tensor, *arguments: Any, summed: bool, **constants: Any) -> None:
    batch, channels, height, width = x.shape
    small = height * width <= SMALL_MAP
    parts = 1 if small else min(MOST_PARTS.value, triton.cdiv(height * width, 256))
    lanes, rows = (16, 512 if height * width > 256 else 128) if small else (32, 256)
    partial = x.new_empty((batch, parts, 2, channels), dtype=torch.float32)
    launches = [(summed, True)] if small or not summed else [(True, False), (False, True)]
    for sums, applies in launches:
        kernel[parts, channels // lanes, batch](
            x, partial, *arguments, height, width, channels,
            SUMS=sums, APPLIES=applies, ROWS=rows, LANES=lanes, num_warps=8, **constants,
        )  # fmt: skip


class _NormActivatePad(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor | None, shift: Tensor, constants: dict[str, Any], eps: float
    ) -> Tensor:
        batch, channels, height, width = x.shape
        border, normed = 2 * constants["PAD"], scale is not None
        y = x.new_empty((batch, height + border, width + border, channels)).permute(0, 3, 1, 2)
        moments = x.new_empty((batch, 2, channels), dtype=torch.float32)
        ctx.constants = constants | {"NORM": normed}
        _launch(_forward, x, y, scale, shift, moments, summed=normed, EPS=eps, **ctx.constants)
        ctx.save_for_backward(x, scale, shift, moments)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, scale, shift, moments = ctx.saved_tensors
        if dy.stride(1) != 1:
            dy = dy.contiguous(memory_format=torch.channels_last)
        dx, totals = torch.empty_like(x), torch.empty_like(moments)
        strides = (dy.stride(0), dy.stride(2), dy.stride(3))
        _launch(_backward, x, dy, dx, scale, shift, moments, totals, *strides, summed=True, **ctx.constants)
        dshift, dscale = totals[0] if len(x) == 1 else totals.sum(0)
        return dx, None if scale is None else dscale, dshift, None, None


@triton.jit
def _stretch(pixels):
    length = tl.cdiv(pixels, tl.num_programs(0))
    start = tl.program_id(0) * length
    return start, tl.minimum(start + length, pixels)


@triton.jit
def _share(partial, first, second, lanes, channels, SUMS: tl.constexpr, APPLIES: tl.constexpr):
    """Two sums per channel: a first launch stores its own part, and a second gets the totals."""
    parts = tl.num_programs(0)
    partial += tl.program_id(2) * parts * 2 * channels
    if not APPLIES:
        tl.store(partial + tl.program_id(0) * 2 * channels + lanes, first)
        tl.store(partial + (tl.program_id(0) * 2 + 1) * channels + lanes, second)
    if not SUMS:
        part = tl.arange(0, MOST_PARTS)[:, None]
        first = tl.sum(tl.load(partial + part * 2 * channels + lanes[None, :], part < parts, 0.0), 0)
        second = tl.sum(tl.load(partial + (part * 2 + 1) * channels + lanes[None, :], part < parts, 0.0), 0)
    return first, second


@triton.jit(do_not_specialize=["height", "width"])
def _forward(
    x, partial, y, scale, shift, moments, height, width, channels,
    SUMS: tl.constexpr, APPLIES: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
    NORM: tl.constexpr, SLOPE: tl.constexpr, PAD: tl.constexpr, EPS: tl.constexpr,
):  # fmt: skip
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    sample, pixels = tl.program_id(2).to(tl.int64), height * width
    x += sample * pixels * channels
    mean, gain = tl.zeros([LANES], tl.float32), tl.full([LANES], 1.0, tl.float32)
    if NORM:
        origin = tl.load(x + lanes).to(tl.float32)  # summing around it keeps the variance accurate
        sums, squares = tl.zeros([ROWS, LANES], tl.float32), tl.zeros([ROWS, LANES], tl.float32)
        if SUMS:
            start, end = _stretch(pixels)
            for first in range(start, end, ROWS):
                at = (first + tl.arange(0, ROWS))[:, None]
                values = tl.load(x + at * channels + lanes[None, :], at < end).to(tl.float32)
                values = tl.where(at < end, values - origin[None, :], 0.0)
                sums += values
                squares += values * values
        total, square = _share(partial, tl.sum(sums, 0), tl.sum(squares, 0), lanes, channels, SUMS, APPLIES)
        offset = total / pixels
        mean = origin + offset
        inverse = tl.rsqrt(tl.maximum(square / pixels - offset * offset, 0.0) + EPS)
        gain = inverse * tl.load(scale + lanes)
        if APPLIES and tl.program_id(0) == 0:
            tl.store(moments + sample * 2 * channels + lanes, mean)
            tl.store(moments + (sample * 2 + 1) * channels + lanes, inverse)
    if APPLIES:
        bias = tl.load(shift + lanes)
        padded = (height + 2 * PAD) * (width + 2 * PAD)
        y += sample * padded * channels
        begin, stop = _stretch(padded)
        for first in range(begin, stop, ROWS):
            to = (first + tl.arange(0, ROWS))[:, None]
            source = to
            if PAD > 0:
                row = height - 1 - tl.abs(height - 1 - tl.abs(to // (width + 2 * PAD) - PAD))
                source = row * width + width - 1 - tl.abs(width - 1 - tl.abs(to % (width + 2 * PAD) - PAD))
            out = tl.load(x + source * channels + lanes[None, :], to < stop).to(tl.float32)
            out = (out - mean[None, :]) * gain[None, :] + bias[None, :]
            tl.store(y + to * channels + lanes[None, :], tl.where(out > 0, out, SLOPE * out), to < stop)


@triton.jit
def _mirror(place, size, PAD: tl.constexpr):
    """Where the padding repeats a row or column, and whether it does."""
    low = (place >= 1) & (place <= PAD)
    high = (place >= size - 1 - PAD) & (place <= size - 2)
    return tl.where(low, PAD - place, 2 * (size - 1) - place + PAD), low | high


@triton.jit
def _incoming(
    x, dy, at, inside, mean, inverse, gain, bias, row_stride, pixel_stride, height, width, channels,
    SLOPE: tl.constexpr, PAD: tl.constexpr,
):  # fmt: skip
    """The standardised input, and the gradient as it is before the activation and the padding."""
    row, column = at // width, at % width
    own_row, own_column = (row + PAD) * row_stride, (column + PAD) * pixel_stride
    gradient = tl.load(dy + own_row + own_column, inside, 0.0).to(tl.float32)
    if PAD > 0:
        far_row, in_rows = _mirror(row, height, PAD)
        far_column, in_columns = _mirror(column, width, PAD)
        far_row, far_column = far_row * row_stride, far_column * pixel_stride
        gradient += tl.load(dy + far_row + own_column, inside & in_rows, 0.0).to(tl.float32)
        gradient += tl.load(dy + own_row + far_column, inside & in_columns, 0.0).to(tl.float32)
        gradient += tl.load(dy + far_row + far_column, inside & in_rows & in_columns, 0.0).to(tl.float32)
    centred = tl.load(x + at * channels, inside, 0.0).to(tl.float32) - mean[None, :]
    active = centred * gain[None, :] + bias[None, :] > 0
    return centred * inverse[None, :], tl.where(active, gradient, SLOPE * gradient)


@triton.jit(do_not_specialize=["height", "width"])
def _backward(
    x, partial, dy, dx, scale, shift, moments, totals, sample_stride, row_stride, pixel_stride,
    height, width, channels,
    SUMS: tl.constexpr, APPLIES: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
    NORM: tl.constexpr, SLOPE: tl.constexpr, PAD: tl.constexpr,
):  # fmt: skip
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    sample, pixels = tl.program_id(2).to(tl.int64), height * width
    x += sample * pixels * channels + lanes[None, :]
    dx += sample * pixels * channels + lanes[None, :]
    dy += sample * sample_stride + lanes[None, :]
    mean, inverse = tl.zeros([LANES], tl.float32), tl.full([LANES], 1.0, tl.float32)
    gain, bias = inverse, tl.load(shift + lanes)
    if NORM:
        mean = tl.load(moments + sample * 2 * channels + lanes)
        inverse = tl.load(moments + (sample * 2 + 1) * channels + lanes)
        gain = inverse * tl.load(scale + lanes)
    start, end = _stretch(pixels)
    sums, products = tl.zeros([ROWS, LANES], tl.float32), tl.zeros([ROWS, LANES], tl.float32)
    if SUMS:
        for first in range(start, end, ROWS):
            at = (first + tl.arange(0, ROWS))[:, None]
            standard, gradient = _incoming(
                x, dy, at, at < end, mean, inverse, gain, bias,
                row_stride, pixel_stride, height, width, channels, SLOPE, PAD,
            )  # fmt: skip
            sums += gradient
            products += gradient * standard
    total, product = _share(partial, tl.sum(sums, 0), tl.sum(products, 0), lanes, channels, SUMS, APPLIES)
    if APPLIES:
        if tl.program_id(0) == 0:
            tl.store(totals + sample * 2 * channels + lanes, total)
            tl.store(totals + (sample * 2 + 1) * channels + lanes, product)
        for first in range(start, end, ROWS):
            to = (first + tl.arange(0, ROWS))[:, None]
            unit, out = _incoming(
                x, dy, to, to < end, mean, inverse, gain, bias,
                row_stride, pixel_stride, height, width, channels, SLOPE, PAD,
            )  # fmt: skip
            if NORM:
                out = gain[None, :] * (out - (total / pixels)[None, :] - unit * (product / pixels)[None, :])
            tl.store(dx + to * channels, out, to < end)
