"""Triton functions on a tile: one chunk of tokens (rows) by one warp of channels (columns).

A thread holds a whole column, so work along the tokens stays in its registers, and the selections and flips
along that axis compile to nothing. Only `sum_channels` moves data between threads.
"""
# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

import triton
import triton.language as tl

from workloads.ugi.scan import operands

CHUNK = tl.constexpr(operands.CHUNK)
LANES = tl.constexpr(2 * operands.CHUNK)  # one for each of a chunk's gradients of B and C
LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def place(batch, channels):
    """This program's sequence (direction · batch + sample), direction, channels, and which of them exist."""
    channel = tl.program_id(0) * LANES + tl.arange(0, LANES)[None, :]
    sequence = tl.program_id(2)
    return sequence.to(tl.int64), sequence // batch, channel, channel < channels


@triton.jit
def tokens(chunk, direction, length, height):
    """Where in the image a direction finds a chunk's tokens, and which of them are not padding."""
    visit = chunk * CHUNK + tl.arange(0, CHUNK)[:, None]
    index = tl.minimum(visit, length - 1)  # padding repeats the last token, so loads need no mask for it
    index = tl.where(direction >= 2, length - 1 - index, index)
    rows = tl.where(direction % 2 == 1, height, length)  # walking by rows is walking one long column
    column = (index.to(tl.uint32) // rows.to(tl.uint32)).to(tl.int32)
    return index * (length // rows) - column * (length - 1), visit < length


@triton.jit
def load(pointer, mask):
    return tl.load(pointer, mask, other=0.0).to(tl.float32)


@triton.jit
def load_step(delta, bias, real, live):
    """softplus(delta + bias), and zero on padding, which leaves the state as it is."""
    raw = load(delta, live) + bias
    small = tl.exp2(-tl.abs(raw) * LOG2_E)
    # log(1 + small) as a series in small / (2 + small): exact to float32 even where 1 + small is not
    root = tl.rsqrt(2 + small)  # one instruction, where a division takes several
    ratio = small * root * root
    square = ratio * ratio
    series = 2 / 9 + square * (2 / 11 + square * (2 / 13))
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * series)))
    return tl.where(real, tl.maximum(raw, 0.0, tl.PropagateNan.ALL) + ratio * series, 0.0)


@triton.jit
def load_weights(row):
    """A row of the packed table, as a column of B and a column of C."""
    B, C = tl.split(tl.trans(tl.reshape(tl.load(row + tl.arange(0, LANES)), (2, CHUNK))))
    return B[:, None], C[:, None]


@triton.jit
def last(x):
    """The last row. Summed as integers, because a compiler may not drop the addition of 0.0."""
    bits = tl.where(tl.arange(0, CHUNK)[:, None] == CHUNK - 1, x.to(tl.int32, bitcast=True), 0)
    return tl.sum(bits, 0, keep_dims=True).to(tl.float32, bitcast=True)


@triton.jit
def _then(decay_1, state_1, kept_1, decay_2, state_2, kept_2):
    return decay_1 * decay_2, decay_2 * state_1 + state_2, decay_2 * state_1 + kept_2


@triton.jit
def run_states(decay, inflow, start):
    """state[t] = kept[t] + inflow[t], where kept[t] = decay[t] · state[t - 1]. Returns both."""
    kept = tl.where(tl.arange(0, CHUNK)[:, None] == 0, decay * start, -0.0)
    _, state, kept = tl.associative_scan((decay, kept + inflow, kept), 0, _then)
    return state, kept


@triton.jit
def _earlier(inner_1, decay_1, grad_1, inner_2, decay_2, grad_2):
    link = decay_1 * inner_2
    return inner_1 * link, decay_2, link * grad_1 + grad_2


@triton.jit
def run_gradients(decay, inflow, end):
    """grad[t] = inflow[t] + decay[t + 1] · grad[t + 1]. Also returns what flows on to the chunk before."""
    decay = tl.flip(decay, 0)
    inflow = tl.flip(inflow, 0) + tl.where(tl.arange(0, CHUNK)[:, None] == 0, end, -0.0)
    _, _, grad = tl.associative_scan((tl.full(decay.shape, 1.0, tl.float32), decay, inflow), 0, _earlier)
    return tl.flip(grad, 0), last(decay * grad)


@triton.jit
def _trade(low, high, DISTANCE: tl.constexpr):
    """Of two columns DISTANCE apart, the first gets their sum of `low`, the second their sum of `high`."""
    second = (tl.arange(0, LANES)[None, :] & DISTANCE) != 0
    given = tl.reshape(tl.where(second, low, high), (low.shape[0], LANES // DISTANCE // 2, 2, DISTANCE))
    return tl.where(second, high, low) + tl.reshape(tl.flip(given, 2), low.shape)


@triton.jit
def sum_channels(first, second):
    """The row sums of two tiles, side by side in one row: 31 shuffles, where `tl.sum` takes 160."""
    x = _trade(first, second, CHUNK)
    for _ in tl.static_range(4):
        low, high = tl.split(tl.permute(tl.reshape(x, (2, x.shape[0] // 2, LANES)), (1, 2, 0)))
        x = _trade(low, high, low.shape[0])
    return x
