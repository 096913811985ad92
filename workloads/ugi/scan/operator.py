"""The registered operator. Tracers see one opaque call, so the back end is no part of a compiled graph."""

from typing import Any

import torch
from torch import Tensor

from workloads.ugi.scan.backends import backend_for
from workloads.ugi.scan.operands import Operands


def selective_scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, bias: Tensor, height: int = 1
) -> Tensor:
    """Scan an image of `height` rows in G directions and sum the results, as (b, L, E) in the type of `u`.

    Along each direction, with Δ = softplus(delta + bias):  h ← exp(Δ·A)·h + Δ·B·u,  y = C·h + D·u.
    `Operands` gives the shapes. The state is float32 or wider whatever the inputs are.
    """
    _check_shapes(Operands(u, delta, A, B, C, D, bias), height)
    wide = torch.promote_types(u.dtype, torch.float32)
    delta, B, C = delta.to(u.dtype), B.to(u.dtype), C.to(u.dtype)
    y: Tensor = _forward(u, delta, A.to(wide), B, C, D.to(wide), bias.to(wide), height)[0]
    return y


def _check_shapes(x: Operands, height: int) -> None:
    """The kernels index raw memory, so a wrong shape must not reach them."""
    (b, L, E), (G, N, _) = x.u.shape, x.A.shape
    expected = [(b, L, E), (G, b, L, E), (G, N, E), (G, b, L, N), (G, b, L, N), (G, E), (G, E)]
    for name, tensor, shape in zip(Operands._fields, x, expected, strict=True):
        if tensor.shape != shape or 0 in shape:
            raise ValueError(
                f"the scan's {name} has shape {tuple(tensor.shape)}; it needs a non-empty {shape}"
            )
    if G > 4 or height < 1 or L % height:
        raise ValueError(f"cannot scan {L} tokens as {height} rows in {G} directions")


def _packed(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, bias: Tensor) -> Operands:
    return Operands(
        u.contiguous(), delta.contiguous(), A.contiguous(), B, C, D.contiguous(), bias.contiguous()
    )


@torch.library.custom_op("foldsweep::selective_scan", mutates_args=())
def _forward(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, bias: Tensor, height: int
) -> tuple[Tensor, Tensor]:
    with torch.autocast(u.device.type, enabled=False):
        return backend_for(u.device, u.dtype).forward(_packed(u, delta, A, B, C, D, bias), height)


@torch.library.custom_op("foldsweep::selective_scan_backward", mutates_args=())
def _backward(operands: list[Tensor], height: int, states: Tensor, grad: Tensor) -> list[Tensor]:
    x = _packed(*operands)
    with torch.autocast(grad.device.type, enabled=False):
        backend = backend_for(grad.device, x.u.dtype)
        return list(backend.backward(x, height, states.contiguous(), grad.contiguous()))


@_forward.register_fake
def _forward_shapes(*arguments: Any) -> tuple[Tensor, Tensor]:
    x = Operands(*arguments[:-1])
    return x.u.new_empty(x.u.shape), x.empty_states()


@_backward.register_fake
def _backward_shapes(operands: list[Tensor], height: int, states: Tensor, grad: Tensor) -> list[Tensor]:
    return [operand.new_empty(operand.shape) for operand in operands]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *operands, ctx.height = inputs
    ctx.save_for_backward(*operands, output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or autograd fills a tensor of zeros as large as the states


def _differentiate(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    *operands, states = ctx.saved_tensors
    gradients = [None] * len(operands) if grad is None else _backward(operands, ctx.height, states, grad)
    return *gradients, None


_forward.register_autograd(_differentiate, setup_context=_save)
