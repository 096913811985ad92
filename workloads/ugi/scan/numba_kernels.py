"""One direction of one sample's scan, as float32 loops that Numba compiles to vector instructions.

Channels and states are independent, so they are taken a block at a time. A tile is a chunk's tokens, or a
block's states, by its channels; the innermost loops run along those, and the tiles stay in the nearest cache.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator, attr-defined, call-arg"
import math

import numpy as np
from numba import carray, float32, njit
from numba.core import cgutils
from numba.extending import intrinsic
from numba.types import CPointer

from workloads.ugi.scan.operands import CHUNK

LANES = 64  # channels in a block
ZERO, ONE, TWO = map(np.float32, range(3))
LOG2_E = np.float32(math.log2(math.e))
LEAST_EXPONENT = np.float32(-64)  # a smaller decay changes no sum, and would lead to slow subnormal numbers
ROUNDER = np.float32(1.5 * 2**23 + 127)  # adding it leaves a float's biased exponent in the lowest bits
EXP2_SERIES = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(7))
LOG_SERIES = tuple(np.float32(2 / n) for n in range(1, 14, 2))

# Only the kernels' sums may be reordered: that would undo the rounding in `_exp2`.
_part = njit(fastmath={"contract"}, error_model="numpy", forceinline=True)
_kernel = njit(fastmath={"contract", "reassoc"}, error_model="numpy", nogil=True, cache=True)


@_part
def _polynomial(c, x):
    return c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * (c[5] + x * c[6])))))


@_part
def _exp2(x):
    """For x up to 127. A call into the C library would keep its loop from being vectorised."""
    x = LEAST_EXPONENT if x < LEAST_EXPONENT else x
    rounded = np.float32(x + ROUNDER)
    power = np.int32(rounded.view(np.int32) << 23).view(np.float32)
    return power * _polynomial(EXP2_SERIES, x - (rounded - ROUNDER))


@_part
def _softplus_and_slope(x):
    small = _exp2(-abs(x) * LOG2_E)
    ratio = small / (TWO + small)
    softplus = (ZERO if x < 0 else x) + ratio * _polynomial(LOG_SERIES, ratio * ratio)
    return softplus, (small if x < 0 else ONE) / (ONE + small)


@intrinsic
def _on_the_stack(_context):
    def allocate(context, builder, _signature, _arguments):
        room = cgutils.alloca_once(builder, context.get_data_type(float32), size=(CHUNK + 1) * LANES)
        room.align = 64
        return room

    return CPointer(float32)(), allocate


@njit(inline="always")
def _tile():
    """Of tiles on the heap, the compiler would check before each short loop that they do not overlap."""
    tile = carray(_on_the_stack(), (CHUNK + 1, LANES))
    tile[:] = 0
    return tile


@_part
def _blocks(A):
    """Each block's states, and its first channel."""
    states, channels = A.shape
    lows, firsts = range(0, states, CHUNK), range(0, channels, LANES)
    return [(np.arange(low, min(low + CHUNK, states)), first) for low in lows for first in firsts]


@_part
def _load(tile, source, rows, first):
    """Lanes past the last channel keep their zeros."""
    for at in range(len(rows)):
        row = source[rows[at], first : first + LANES]
        for e in range(len(row)):
            tile[at, e] = row[e]


@_part
def _add(target, rows, first, tile):
    for at in range(len(rows)):
        row = target[rows[at], first : first + LANES]
        for e in range(len(row)):
            row[e] += tile[at, e]


@njit(inline="always")
def _weights(A, bias, held, first):
    """A in the units of `_exp2`, and the bias."""
    rates, shift = _tile(), _tile()
    _load(rates, A, held, first)
    _load(shift, bias, (0,), first)
    rates *= LOG2_E
    return rates, shift


@_kernel
def forward(u, delta, A, B, C, bias, order, states, y):
    """Adds to `states` and `y`."""
    for held, first in _blocks(A):
        rates, shift = _weights(A, bias, held, first)
        step, drive, out, state = _tile(), _tile(), _tile(), _tile()
        for chunk in range(len(states)):
            tokens = order[chunk * CHUNK : (chunk + 1) * CHUNK]
            _add(states[chunk], held, first, state)
            _load(drive, u, tokens, first)
            _load(step, delta, tokens, first)
            for t in range(len(tokens)):
                for e in range(LANES):
                    step[t, e] = _softplus_and_slope(step[t, e] + shift[0, e])[0]
                    drive[t, e], out[t, e] = step[t, e] * drive[t, e], ZERO
                for n in range(len(held)):
                    into, out_of = B[tokens[t], held[n]], C[tokens[t], held[n]]
                    for e in range(LANES):
                        state[n, e] = _exp2(step[t, e] * rates[n, e]) * state[n, e] + drive[t, e] * into
                        out[t, e] += state[n, e] * out_of
            _add(y, tokens, first, out)


@_kernel
def backward(u, delta, A, B, C, bias, order, states, grad, du, d_delta, dA, dB, dC):
    """Adds to each gradient."""
    for held, first in _blocks(A):
        rates, shift = _weights(A, bias, held, first)
        value, slope, step, drive, start, decay = _tile(), _tile(), _tile(), _tile(), _tile(), _tile()
        history, d_y, d_drive, d_step, d_rates, carried = _tile(), _tile(), _tile(), _tile(), _tile(), _tile()
        for chunk in range(len(states) - 1, -1, -1):
            tokens = order[chunk * CHUNK : (chunk + 1) * CHUNK]
            _load(start, states[chunk], held, first)
            _load(value, u, tokens, first)
            _load(step, delta, tokens, first)
            _load(d_y, grad, tokens, first)
            for t in range(len(tokens)):
                for e in range(LANES):
                    step[t, e], slope[t, e] = _softplus_and_slope(step[t, e] + shift[0, e])
                    drive[t, e], d_drive[t, e], d_step[t, e] = step[t, e] * value[t, e], ZERO, ZERO
            for n in range(len(held)):
                for e in range(LANES):
                    history[0, e] = start[n, e]
                for t in range(len(tokens)):
                    into = B[tokens[t], held[n]]
                    for e in range(LANES):
                        decay[t, e] = _exp2(step[t, e] * rates[n, e])
                        history[t + 1, e] = decay[t, e] * history[t, e] + drive[t, e] * into
                for t in range(len(tokens) - 1, -1, -1):
                    at = tokens[t], held[n]
                    into, out_of, d_into, d_out_of = B[at], C[at], ZERO, ZERO
                    for e in range(LANES):
                        d_state = carried[n, e] + d_y[t, e] * out_of
                        carried[n, e] = d_state * decay[t, e]
                        d_exponent = carried[n, e] * history[t, e]
                        d_into += d_state * drive[t, e]
                        d_out_of += d_y[t, e] * history[t + 1, e]
                        d_drive[t, e] += d_state * into
                        d_step[t, e] += d_exponent * rates[n, e]
                        d_rates[n, e] += d_exponent * step[t, e]
                    dB[at] += d_into
                    dC[at] += d_out_of
            for t in range(len(tokens)):
                for e in range(LANES):
                    d_step[t, e] = (d_step[t, e] / LOG2_E + d_drive[t, e] * value[t, e]) * slope[t, e]
                    d_drive[t, e] *= step[t, e]
            _add(d_delta, tokens, first, d_step)
            _add(du, tokens, first, d_drive)
        _add(dA, held, first, d_rates)
