"""The scan on mamba-ssm's CUDA kernel, which wants the directions laid out as one (b, G·E, L) sequence."""

from typing import Any

import selective_scan_cuda  # type: ignore[import-not-found]
from torch import Tensor

from workloads.ugi.scan.operands import Operands, walks


def _sequences(images: Tensor, orders: Tensor) -> Tensor:
    """(G or 1, b, L, width) in image order to (b, G, width, L) in visiting order."""
    return images.take_along_dim(orders[:, None, :, None], dim=2).permute(1, 0, 3, 2).contiguous()


def _images(sequences: Tensor, orders: Tensor) -> Tensor:
    directions, length = orders.shape
    visited = sequences.reshape(len(sequences), directions, -1, length).permute(1, 0, 3, 2)
    return visited.take_along_dim(orders.argsort()[:, None, :, None], dim=2).contiguous()


def kernel_arguments(x: Operands, orders: Tensor) -> list[Any]:
    """u, delta, A, B, C, D, no gate, bias."""
    u, delta, B, C = (_sequences(images, orders) for images in (x.u[None], x.delta, x.B, x.C))
    return [
        u.flatten(1, 2),
        delta.flatten(1, 2),
        x.A.mT.flatten(0, 1).contiguous(),
        B,
        C,
        x.D.flatten(),
        None,
        x.bias.flatten(),
    ]


def forward(x: Operands, height: int) -> tuple[Tensor, Tensor]:
    orders = walks(x, height)
    y = selective_scan_cuda.fwd(*kernel_arguments(x, orders), True)[0]
    return _images(y, orders).sum(0), x.empty_states().zero_()


def backward(x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
    orders = walks(x, height)
    arguments = kernel_arguments(x, orders)
    own_states = selective_scan_cuda.fwd(*arguments, True)[1]  # it saves them at other tokens than we do
    grad = _sequences(grad[None], orders).flatten(1, 2)
    du, d_delta, dA, dB, dC, dD, d_bias = selective_scan_cuda.bwd(
        *arguments, grad, own_states, None, None, True, False
    )
    du, d_delta, dB, dC = (_images(gradient, orders) for gradient in (du, d_delta, dB, dC))
    dA = dA.view(x.A.mT.shape).mT.contiguous()
    return Operands(du.sum(0), d_delta, dA, dB, dC, dD.view_as(x.D), d_bias.view_as(x.bias))
