"""The scan on our Numba kernels: buffers, and how the work is spread over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from workloads.ugi.scan import numba_kernels
from workloads.ugi.scan.operands import Operands, walks


def _launch(kernel: Callable[..., None], x: Operands, height: int, *more: Tensor) -> None:
    """`more` are (G or 1, b, ...). A thread takes whole samples, so their number changes no result."""
    sequences = (x.u[None], x.delta, x.A[:, None], x.B, x.C, x.bias[:, None, None], walks(x, height)[:, None])
    arrays: list[Any] = [each.detach().numpy() for each in (*sequences, *more)]

    def scan(sample: int) -> None:
        for direction in range(len(x.A)):
            kernel(*(each[direction % len(each), sample % each.shape[1]] for each in arrays))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(scan, range(len(x.u))))


def _widened(x: Operands) -> Operands:
    return Operands(*(operand.float().contiguous() for operand in x))


def forward(x: Operands, height: int) -> tuple[Tensor, Tensor]:
    y, states = x.u * x.D.sum(0), x.empty_states().zero_()
    _launch(numba_kernels.forward, _widened(x), height, states, y[None])
    return y.to(x.u.dtype), states


def backward(x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
    wide, grad = _widened(x), grad.float()
    du, dA = grad * x.D.sum(0), x.A.new_zeros(len(x.A), len(x.u), *x.A.shape[1:])
    d_delta, dB, dC = map(torch.zeros_like, (wide.delta, wide.B, wide.C))
    _launch(numba_kernels.backward, wide, height, states, grad[None], du[None], d_delta, dA, dB, dC)
    dD = (grad * wide.u).sum((0, 1)).repeat(len(x.A), 1)
    gradients = (du, d_delta, dA.sum(1), dB, dC, dD, d_delta.sum((1, 2)))
    return Operands(*(gradient.to(operand.dtype) for gradient, operand in zip(gradients, x, strict=True)))
