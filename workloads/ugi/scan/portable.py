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

CPU_STATE_SIZE = 32_768  # numbers advanced by one step: enough to repay the call, few enough for the cache


class _Walk:
    """One direction over a few samples. Sequences are (chunks, CHUNK·samples, width), in visiting order."""

    def __init__(self, x: Operands, direction: int, samples: slice, order: Tensor) -> None:
        self.at, self.order, self.chunks = (direction, samples), order, x.chunks
        self.A = x.A[direction]
        self.rates = self.A * math.log2(math.e)
        self.step = self.gather(softplus(x.delta[self.at] + x.bias[direction]))
        self.u, self.B, self.C = map(self.gather, (x.u[samples], x.B[self.at], x.C[self.at]))
        self.drive = self.step * self.u
        self.samples = len(x.u[samples])
        self.decay, self.decay_at = self.buffer(CHUNK)
        history, self.state_at = self.buffer(CHUNK + 1)
        self.before, self.after = history[: -self.samples], history[self.samples :]

    def buffer(self, tokens: int) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Zeros for the states of some tokens, and a view of each token's."""
        whole = self.A.new_zeros(tokens * self.samples, *self.A.shape)
        return whole, whole.split(self.samples)

    def gather(self, image: Tensor) -> Tensor:
        """The padding has a step of zero, which leaves the state as it is."""
        padded = self.A.new_zeros(self.chunks * CHUNK, len(image), image.shape[2])
        padded[: len(self.order)] = image.transpose(0, 1)[self.order]
        return padded.view(self.chunks, -1, image.shape[2])

    def scatter(self, sequence: Tensor) -> Tensor:
        return sequence.view(self.chunks * CHUNK, self.samples, -1)[self.order.argsort()].transpose(0, 1)

    def advance(self, chunk: int, state: Tensor) -> None:
        """Fill the buffers with a chunk's decays and states."""
        self.state_at[0].copy_(state)
        torch.mul(self.step[chunk, :, None], self.rates, out=self.decay).exp2_()
        torch.mul(self.drive[chunk, :, None], self.B[chunk, :, :, None], out=self.after)
        for decay, before, after in zip(self.decay_at, self.state_at, self.state_at[1:], strict=False):
            after.addcmul_(decay, before)


def _walks(x: Operands, height: int) -> Iterator[_Walk]:
    batch = len(x.u)
    together = max(1, CPU_STATE_SIZE // x.A[0].numel()) if x.u.is_cpu else batch
    for direction, order in enumerate(walks(x, height)):
        for first in range(0, batch, together):
            yield _Walk(x, direction, slice(first, first + together), order)


def forward(x: Operands, height: int) -> tuple[Tensor, Tensor]:
    total, states = x.u * x.D.sum(0), x.empty_states()
    for walk in _walks(x, height):
        y, saved = torch.empty_like(walk.u), states[walk.at]
        for chunk in range(x.chunks):
            saved[:, chunk] = walk.state_at[-1]
            walk.advance(chunk, walk.state_at[-1])
            torch.bmm(walk.C[chunk, :, None], walk.after, out=y[chunk, :, None])
        total[walk.at[1]] += walk.scatter(y)
    return total.to(x.u.dtype), states


def backward(x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
    d = Operands(*(x.A.new_zeros(operand.shape) for operand in x))
    d.u.addcmul_(grad, x.D.sum(0))
    d.D.copy_((grad.to(x.A.dtype) * x.u).sum((0, 1)))
    for walk in _walks(x, height):
        direction, samples = walk.at
        d_drive, d_step, dA, dB, dC = _walk_back(walk, states[walk.at], walk.gather(grad[samples]))
        slope = (x.delta[walk.at] + x.bias[direction]).sigmoid_()
        torch.mul(walk.scatter(d_step.addcmul_(d_drive, walk.u)), slope, out=d.delta[walk.at])
        d.u[samples] += walk.scatter(d_drive.mul_(walk.step))
        d.A[direction] += dA
        d.B[walk.at], d.C[walk.at] = walk.scatter(dB), walk.scatter(dC)
    d.bias.copy_(d.delta.sum((1, 2)))
    return Operands(*(gradient.to(operand.dtype) for gradient, operand in zip(d, x, strict=True)))


def _walk_back(walk: _Walk, saved: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    """Gradients of Δ·u, of Δ through the decay, and of A, B and C."""
    d_drive, d_step, dB, dC = map(torch.empty_like, (grad, grad, walk.B, walk.C))
    d_state, d_state_at = walk.buffer(CHUNK)
    carried, dA = walk.buffer(1)[0], walk.buffer(CHUNK)[0]
    for chunk in reversed(range(walk.chunks)):
        walk.advance(chunk, saved[:, chunk])
        torch.bmm(grad[chunk, :, None], walk.after.mT, out=dC[chunk, :, None])
        torch.mul(grad[chunk, :, None], walk.C[chunk, :, :, None], out=d_state)
        d_state_at[-1].add_(carried)
        for token in range(CHUNK - 1, 0, -1):
            d_state_at[token - 1].addcmul_(walk.decay_at[token], d_state_at[token])
        torch.mul(walk.decay_at[0], d_state_at[0], out=carried)
        torch.bmm(walk.drive[chunk, :, None], d_state.mT, out=dB[chunk, :, None])
        torch.bmm(walk.B[chunk, :, None], d_state, out=d_drive[chunk, :, None])
        d_exponent = d_state.mul_(walk.decay).mul_(walk.before)
        dA.addcmul_(d_exponent, walk.step[chunk, :, None])
        torch.sum(d_exponent.mul_(walk.A), 1, out=d_step[chunk])
    return d_drive, d_step, dA.sum(0), dB, dC
