"""The scan in plain PyTorch: any device, no compiler, deterministic.

It walks chunk by chunk through buffers that stay in the processor's cache. Decays are only ever multiplied
in, never divided out, so strong decay rounds to zero instead of overflowing.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import softplus

from workloads.ugi.scan.operands import CHUNK, Operands, walks

CPU_STATE_SIZE = 49_152  # numbers advanced by one step: enough to repay the call, few enough for the cache


class _Walk:
    """One direction over a few samples. Sequences are (tokens · samples, 1, width), in visiting order."""

    def __init__(self, x: Operands, direction: int, samples: slice, order: Tensor, scratch: Tensor) -> None:
        self.at, self.order, self.samples = (direction, samples), order, len(x.u[samples])
        self.A = x.A[direction]
        self.rates = self.A * math.log2(math.e)
        self.raw_step = self.gather(x.delta[self.at]).add_(x.bias[direction])
        self.step = softplus(self.raw_step)
        self.u, self.B, self.C = map(self.gather, (x.u[samples], x.B[self.at], x.C[self.at]))
        self.drive = self.step * self.u
        # Each holds (N, E) numbers per token and sample; the `_at` views are one token's.
        self.decay, self.history, self.d_state, self.dA = scratch[:, : (CHUNK + 1) * self.samples]
        self.decay_at, self.state_at = self.decay.split(self.samples), self.history.split(self.samples)

    def gather(self, image: Tensor) -> Tensor:
        return image.transpose(0, 1).index_select(0, self.order).to(self.A.dtype).view(-1, 1, image.shape[2])

    def scatter(self, sequence: Tensor) -> Tensor:
        by_token = sequence.view(len(self.order), self.samples, -1)
        return by_token.index_select(0, self.order.argsort()).transpose(0, 1)

    def advance(self, chunk: int, start: Tensor) -> tuple[slice, int, Tensor]:
        """Fill the buffers for one chunk. Gives its rows in a sequence, its token count and its states."""
        tokens = min(CHUNK, len(self.order) - chunk * CHUNK)
        first, count = chunk * CHUNK * self.samples, tokens * self.samples
        rows = slice(first, first + count)
        self.state_at[0].copy_(start)
        torch.mul(self.step[rows], self.rates, out=self.decay[:count]).exp2_()
        states = torch.mul(self.drive[rows], self.B[rows].mT, out=self.history[self.samples :][:count])
        for token in range(tokens):
            self.state_at[token + 1].addcmul_(self.decay_at[token], self.state_at[token])
        return rows, tokens, states


def _walks(x: Operands, height: int) -> Iterator[_Walk]:
    batch = len(x.u)
    together = min(batch, max(1, CPU_STATE_SIZE // x.A[0].numel())) if x.u.is_cpu else batch
    scratch = x.A.new_empty(4, (CHUNK + 1) * together, *x.A.shape[1:])
    for direction, order in enumerate(walks(x, height)):
        for first in range(0, batch, together):
            yield _Walk(x, direction, slice(first, first + together), order, scratch)


def forward(x: Operands, height: int) -> tuple[Tensor, Tensor]:
    total, saved = x.u * x.D.sum(0), x.empty_states()
    for walk in _walks(x, height):
        y, state = torch.empty_like(walk.u), walk.state_at[-1].zero_()
        for chunk, start in enumerate(saved[walk.at].unbind(1)):
            rows, _, states = walk.advance(chunk, start.copy_(state))
            torch.bmm(walk.C[rows], states, out=y[rows])
        total[walk.at[1]].add_(walk.scatter(y))
    return total.to(x.u.dtype), saved


def backward(x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
    du, dA = grad * x.D.sum(0), torch.zeros_like(x.A)
    dD, d_bias = (grad.to(x.A.dtype) * x.u).sum((0, 1)).repeat(len(x.A), 1), torch.zeros_like(x.bias)
    d_delta, dB, dC = (operand.new_empty(operand.shape) for operand in (x.delta, x.B, x.C))
    for walk in _walks(x, height):
        direction, samples = walk.at
        d_drive, d_step, *d_weights = _walk_back(walk, states[walk.at], walk.gather(grad[samples]))
        d_raw = d_step.addcmul_(d_drive, walk.u).mul_(walk.raw_step.sigmoid_())
        d_delta[walk.at], dB[walk.at], dC[walk.at] = map(walk.scatter, (d_raw, *d_weights))
        du[samples].add_(walk.scatter(d_drive.mul_(walk.step)))
        dA[direction].add_(walk.dA.sum(0))
        d_bias[direction].add_(d_raw.sum((0, 1)))
    return Operands(du.to(x.u.dtype), d_delta, dA, dB, dC, dD, d_bias)


def _walk_back(walk: _Walk, saved: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    """Gradients of Δ·u, of Δ through the decay, of B and of C. That of A is left in `walk.dA`."""
    d_drive, d_step, dB, dC = map(torch.empty_like, (grad, grad, walk.B, walk.C))
    d_state_at = walk.d_state.split(walk.samples)
    carried = d_state_at[-1].zero_()
    walk.dA.zero_()
    for chunk in reversed(range(saved.shape[1])):
        rows, tokens, states = walk.advance(chunk, saved[:, chunk])
        count = len(states)
        torch.bmm(grad[rows], states.mT, out=dC[rows])
        d_state = torch.mul(grad[rows], walk.C[rows].mT, out=walk.d_state[:count])
        d_state_at[tokens - 1].add_(carried)
        for token in range(tokens - 1, 0, -1):
            d_state_at[token - 1].addcmul_(walk.decay_at[token], d_state_at[token])
        torch.mul(walk.decay_at[0], d_state_at[0], out=carried)
        torch.bmm(walk.drive[rows], d_state.mT, out=dB[rows])
        torch.bmm(walk.B[rows], d_state, out=d_drive[rows])
        d_exponent = d_state.mul_(walk.decay[:count]).mul_(walk.history[:count])
        walk.dA[:count].addcmul_(d_exponent, walk.step[rows])
        torch.sum(d_exponent.mul_(walk.A), 1, keepdim=True, out=d_step[rows])
    return d_drive, d_step, dB, dC
