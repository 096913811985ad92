"""The scan's Triton kernels. A program is one warp: 32 channels of one segment of one sequence.

The four-way reordering is only address arithmetic here. Nothing uses atomics, so results repeat to the bit.
"""
# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

import triton
import triton.language as tl

from workloads.ugi.scan import triton_tiles as tiles
from workloads.ugi.scan.operands import Operands
from workloads.ugi.scan.triton_tiles import CHUNK, LANES, LOG2_E

# One binary serves every shape: it is compiled once, and it is the one that was checked on this device.
_SIZES = ["batch", "length", "height", "channels", "span", "per_direction", "per_sample", "per_token"]
_GIVEN = [*Operands._fields, "values", "states", "grad"]
_kernel = triton.jit(do_not_specialize=_SIZES, do_not_specialize_on_alignment=_GIVEN)


@_kernel
def pack(B, C, table, per_direction, per_sample, per_token, batch, length, height, N: tl.constexpr):
    """Lay B and C out in visiting order, as float32 (sequence, chunk, N, 2, CHUNK)."""
    chunk, sequence = tl.program_id(0), tl.program_id(1).to(tl.int64)
    token, _real = tiles.tokens(chunk, tl.program_id(1) // batch, length, height)
    n = tl.arange(0, N)[None, :]
    source = sequence // batch * per_direction + sequence % batch * per_sample + token * per_token + n
    table += ((sequence * tl.num_programs(0) + chunk) * N + n) * LANES + tl.arange(0, CHUNK)[:, None]
    tl.store(table, tl.load(B + source))
    tl.store(table + CHUNK, tl.load(C + source))


@_kernel
def unpack(parts, dB, dC, batch, length, height, channels, N: tl.constexpr):
    """Add up the programs' parts of the gradients of B and C, and put them back in image order."""
    chunk, sequence = tl.program_id(0), tl.program_id(1).to(tl.int64)
    token, real = tiles.tokens(chunk, tl.program_id(1) // batch, length, height)
    n, blocks = tl.arange(0, N)[None, :], tl.cdiv(channels, LANES)
    parts += ((sequence * tl.num_programs(0) + chunk) * blocks * N + n) * LANES + tl.arange(0, CHUNK)[:, None]
    sum_B, sum_C = tl.zeros((CHUNK, N), tl.float32), tl.zeros((CHUNK, N), tl.float32)
    for block in tl.range(blocks, num_stages=6):
        sum_B += tl.load(parts + block * N * LANES)
        sum_C += tl.load(parts + block * N * LANES + CHUNK)
    tl.store(dB + (sequence * length + token) * N + n, sum_B, real)
    tl.store(dC + (sequence * length + token) * N + n, sum_C, real)


@_kernel
def summarise(
    values, delta, A, table, bias, summaries, batch, length, height, channels, span,
    N: tl.constexpr, BACKWARD: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """What a segment alone hands on, as N rows, and its total step as one more row.

    Forward, that is its last state (`values` is u); backward, the gradient of its first (`values` is y's).
    """
    sequence, direction, channel, live = tiles.place(batch, channels)
    chunks, first = tl.cdiv(length, CHUNK), (tl.program_id(1) + BACKWARD) * span
    count = tl.minimum(span, chunks - first)
    values += sequence % batch * length * channels
    delta += sequence * length * channels
    A += direction * N * channels + channel
    summaries += (sequence * tl.num_programs(1) + tl.program_id(1)) * (N + 1) * channels + channel
    shift = tiles.load(bias + direction * channels + channel, live)
    elapsed = tl.zeros((1, LANES), tl.float32)
    for done in range(count):  # away from the border at which the summary is handed on
        chunk = first + (done if BACKWARD else count - 1 - done)
        token, real = tiles.tokens(chunk, direction, length, height)
        at = token * channels + channel
        step, value = tiles.load_step(delta + at, shift, real, live), tiles.load(values + at, live)
        if BACKWARD:
            value = tl.where(real, value, 0.0)
            distance = elapsed + tl.cumsum(step, 0)
        else:
            distance = elapsed + tl.flip(tl.cumsum(tl.flip(step, 0), 0), 0) - step
            value *= step
        elapsed += tl.sum(step, 0, keep_dims=True)
        weights = table + (sequence * chunks + chunk) * N * LANES
        for n in tl.range(N, num_stages=STAGES):
            decay = tl.exp2(distance * (tiles.load(A + n * channels, live) * LOG2_E))
            total = tiles.load(summaries + n * channels, live & (done > 0))
            B, C = tiles.load_weights(weights + n * LANES)
            total += tl.sum(decay * (value * (C if BACKWARD else B)), 0, keep_dims=True)
            tl.store(summaries + n * channels, total, live)
        tl.debug_barrier()
    tl.store(summaries + N * channels, elapsed, live)


@triton.jit
def _hand_over(target, summaries, A, live, channels, N: tl.constexpr, BACKWARD: tl.constexpr):
    """Chain the summaries of the segments on one side of this one into the N rows at `target`."""
    borders, rows = tl.num_programs(1) - 1, tl.arange(0, N)[:, None] * channels
    summaries += tl.program_id(2).to(tl.int64) * borders * (N + 1) * channels
    rates = tiles.load(A + rows, live) * LOG2_E
    state = tl.zeros((N, LANES), tl.float32)
    for done in range(borders - tl.program_id(1) if BACKWARD else tl.program_id(1)):
        summary = summaries + (borders - 1 - done if BACKWARD else done) * (N + 1) * channels
        state = tl.exp2(rates * tiles.load(summary + N * channels, live)) * state + tiles.load(
            summary + rows, live
        )
    tl.store(target + rows, state, live)


@_kernel
def forward(
    u, delta, A, table, D, bias, summaries, states, y, batch, length, height, channels, span,
    N: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    sequence, direction, channel, live = tiles.place(batch, channels)
    chunks, first = tl.cdiv(length, CHUNK), tl.program_id(1) * span
    end = tl.minimum(first + span, chunks)
    u += sequence % batch * length * channels
    delta += sequence * length * channels
    y += sequence * length * channels
    A += direction * N * channels + channel
    states += sequence * chunks * N * channels + channel
    skip = tiles.load(D + direction * channels + channel, live)
    shift = tiles.load(bias + direction * channels + channel, live)
    _hand_over(states + first * N * channels, summaries + channel, A, live, channels, N, False)
    for chunk in range(first, end):
        tl.debug_barrier()  # the states travel from chunk to chunk through memory
        token, real = tiles.tokens(chunk, direction, length, height)
        at = token * channels + channel
        step, value = tiles.load_step(delta + at, shift, real, live), tiles.load(u + at, live)
        drive, total = step * value, skip * value
        weights = table + (sequence * chunks + chunk) * N * LANES
        for n in tl.range(N, num_stages=STAGES):
            saved = states + (chunk * N + n) * channels
            decay = tl.exp2(step * (tiles.load(A + n * channels, live) * LOG2_E))
            B, C = tiles.load_weights(weights + n * LANES)
            state, _kept = tiles.run_states(decay, drive * B, tiles.load(saved, live))
            total += state * C
            tl.store(saved + N * channels, tiles.last(state), live & (chunk + 1 < end))
        tl.store(y + at, total, real & live)


@_kernel
def backward(
    u, delta, A, table, D, bias, summaries, states, grad, carried, du, d_delta, d_table, d_weights,
    batch, length, height, channels, span, N: tl.constexpr, STAGES: tl.constexpr,
):  # fmt: skip
    """`d_weights` gets this program's part of the gradients of A (N rows), D and bias (a row each)."""
    sequence, direction, channel, live = tiles.place(batch, channels)
    chunks, first = tl.cdiv(length, CHUNK), tl.program_id(1) * span
    count, segment = tl.minimum(span, chunks - first), sequence * tl.num_programs(1) + tl.program_id(1)
    sample, own = sequence % batch * length * channels, sequence * length * channels
    A += direction * N * channels + channel
    states += sequence * chunks * N * channels + channel
    carried += segment * N * channels + channel
    d_weights += segment * (N + 2) * channels + channel
    skip = tiles.load(D + direction * channels + channel, live)
    shift = tiles.load(bias + direction * channels + channel, live)
    d_skip, d_shift = tl.zeros((1, LANES), tl.float32), tl.zeros((1, LANES), tl.float32)
    _hand_over(carried, summaries + channel, A, live, channels, N, True)
    for done in range(count):
        tl.debug_barrier()
        chunk = first + count - 1 - done
        token, real = tiles.tokens(chunk, direction, length, height)
        at, mask = token * channels + channel, real & live
        step = tiles.load_step(delta + own + at, shift, real, live)
        d_y = tl.where(real, tiles.load(grad + sample + at, live), 0.0)
        drive = step * tiles.load(u + sample + at, live)
        d_drive, d_step = tl.zeros((CHUNK, LANES), tl.float32), tl.zeros((CHUNK, LANES), tl.float32)
        weights = table + (sequence * chunks + chunk) * N * LANES
        part = d_table + ((sequence * chunks + chunk) * tl.num_programs(0) + tl.program_id(0)) * N * LANES
        for n in tl.range(N, num_stages=STAGES):
            row = n * channels
            rate = tiles.load(A + row, live)
            B, C = tiles.load_weights(weights + n * LANES)
            decay = tl.exp2(step * (rate * LOG2_E))
            start = tiles.load(states + chunk * N * channels + row, live)
            state, kept = tiles.run_states(decay, drive * B, start)
            d_state, onward = tiles.run_gradients(decay, d_y * C, tiles.load(carried + row, live))
            d_exponent = d_state * kept
            d_drive += d_state * B
            d_step += d_exponent * rate
            d_rate = tl.sum(d_exponent * step, 0, keep_dims=True)
            tl.store(d_weights + row, d_rate + tiles.load(d_weights + row, live & (done > 0)), live)
            tl.store(carried + row, onward, live)
            d_B_and_C = tiles.sum_channels(d_state * drive, state * d_y)
            tl.store(part + n * LANES + tl.arange(0, LANES)[None, :], d_B_and_C)
        value = tiles.load(u + sample + at, live)  # read again: the loop has no registers to spare
        slope = tl.sigmoid(tiles.load(delta + own + at, live) + shift)
        d_raw = (d_step + d_drive * value) * slope
        tl.store(du + own + at, d_drive * step + d_y * skip, mask)
        tl.store(d_delta + own + at, d_raw, mask)
        d_skip += tl.sum(d_y * value, 0, keep_dims=True)
        d_shift += tl.sum(d_raw, 0, keep_dims=True)
    tl.store(d_weights + N * channels, d_skip, live)
    tl.store(d_weights + (N + 1) * channels, d_shift, live)
