"""The scan on our Triton kernels: buffers, and how the work is spread over the GPU."""

import torch
import triton
from torch import Tensor

from workloads.ugi.scan import triton_kernels as kernels
from workloads.ugi.scan.operands import Operands
from workloads.ugi.scan.triton_tiles import LANES

WARPS_PER_MULTIPROCESSOR = 8  # as many as the backward kernel's registers allow
MIN_SPAN = 3  # chunks in a segment; shorter ones would spend their time chaining the summaries
ONE_WARP = {"num_warps": 1, "STAGES": 4}  # STAGES: how many states' loads are in flight


def span_for(x: Operands, warps: int) -> int:
    """Chunks per segment. Sequences are cut, at the price of a second pass, only to fill an idle GPU."""
    multiprocessors = torch.cuda.get_device_properties(x.u.device).multi_processor_count if x.u.is_cuda else 1
    segments = max(1, WARPS_PER_MULTIPROCESSOR * multiprocessors // warps)
    return max(MIN_SPAN, int(triton.cdiv(x.chunks, segments)))


class _Launch:
    """What the kernels of one pass share."""

    def __init__(self, x: Operands, height: int) -> None:
        directions, batch, length, channels = x.delta.shape
        self.x, self.N = x, x.A.shape[1]
        self.sequences, self.blocks = directions * batch, triton.cdiv(channels, LANES.value)
        span = span_for(x, self.sequences * self.blocks)
        self.segments = triton.cdiv(x.chunks, span)
        self.image = (batch, length, height)
        self.sizes = (*self.image, channels, span)
        self.grid = (self.blocks, self.segments, self.sequences)

        B, C = x.B, x.C
        if B.stride() != C.stride() or B.stride(3) != 1:
            B, C = B.contiguous(), C.contiguous()
        self.table = x.A.new_empty(self.sequences, x.chunks, self.N, LANES.value)
        kernels.pack[x.chunks, self.sequences](
            B, C, self.table, *B.stride()[:3], *self.image, self.N, num_warps=2
        )

    def rows(self, segments: int, count: int) -> Tensor:
        return self.x.A.new_empty(self.sequences, segments, count, self.x.u.shape[2])

    def inputs(self, values: Tensor, *, backward: bool) -> tuple[Tensor, ...]:
        """The main kernels' first arguments, the last of which is what each segment hands to the next."""
        x, borders = self.x, self.segments - 1
        summaries = self.rows(max(1, borders), self.N + 1)
        if borders:
            kernels.summarise[self.blocks, borders, self.sequences](
                values, x.delta, x.A, self.table, x.bias, summaries, *self.sizes, self.N, backward, **ONE_WARP
            )
        return x.u, x.delta, x.A, self.table, x.D, x.bias, summaries


def _sum_directions(x: Tensor) -> Tensor:
    return x.sum(0) if len(x) > 1 else x[0]


def forward(x: Operands, height: int) -> tuple[Tensor, Tensor]:
    y, states = torch.empty_like(x.delta), x.empty_states()
    with torch.cuda.device_of(x.u):
        run = _Launch(x, height)
        kernels.forward[run.grid](*run.inputs(x.u, backward=False), states, y, *run.sizes, run.N, **ONE_WARP)
    return _sum_directions(y), states


def backward(x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
    du, d_delta = torch.empty_like(x.delta), torch.empty_like(x.delta)
    dB, dC = x.B.new_empty(x.B.shape), x.C.new_empty(x.C.shape)
    with torch.cuda.device_of(x.u):
        run = _Launch(x, height)
        carried, d_weights = run.rows(run.segments, run.N), run.rows(run.segments, run.N + 2)
        d_table = run.table.new_empty(run.blocks * run.table.numel())
        buffers = (states, grad, carried, du, d_delta, d_table, d_weights)
        kernels.backward[run.grid](*run.inputs(grad, backward=True), *buffers, *run.sizes, run.N, **ONE_WARP)
        kernels.unpack[x.chunks, run.sequences](d_table, dB, dC, *run.sizes[:-1], run.N, num_warps=2)
    totals = d_weights.view(len(x.A), -1, *d_weights.shape[2:]).sum(1)
    # Copies, because an operator's results may not share memory.
    dA, dD, d_bias = (part.clone() for part in (totals[:, :-2], totals[:, -2], totals[:, -1]))
    return Operands(_sum_directions(du), d_delta, dA, dB, dC, dD, d_bias)
