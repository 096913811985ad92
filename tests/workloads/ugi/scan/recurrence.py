"""The scan written as its definition, one token at a time, with gradients left to autograd."""

import torch
from torch.nn.functional import softplus

from workloads.ugi.scan.operands import Operands

# (directions, height, width, channels) of every scan in the five models at 224 px
MODEL_SHAPES = [
    (4, 56, 56, 192),
    (4, 28, 28, 384),
    (4, 14, 14, 768),
    (4, 7, 7, 1536),
    (1, 1, 49, 1024),
    (1, 1, 12544, 128),
    (1, 1, 784, 512),
    (1, 1, 512, 98),
]


def recurrence(u, delta, A, B, C, D, bias, height=1):
    length = u.shape[1]
    width = length // height
    rows = list(range(length))
    columns = [row * width + column for column in range(width) for row in range(height)]
    total = 0
    for g, order in enumerate([rows, columns, rows[::-1], columns[::-1]][: len(A)]):
        steps = softplus(delta[g] + bias[g])
        tokens = list(zip(*(tensor.unbind(1) for tensor in (steps, u, B[g], C[g])), strict=True))
        rates, state, outputs = A[g].T.contiguous(), 0, [None] * length
        for t in order:
            step, value, into, out_of = tokens[t]
            state = torch.exp(step[..., None] * rates) * state + (step * value)[..., None] * into[:, None]
            outputs[t] = (state * out_of[:, None]).sum(-1)
        total = total + torch.stack(outputs, 1) + D[g] * u
    return total


def with_gradients(scan, x, height, grad):
    leaves = [operand.detach().requires_grad_() for operand in x]
    y = scan(*leaves, height)
    return [y.detach(), *torch.autograd.grad(y, leaves, grad)]


def run_backend(backend, x, height, grad):
    y, states = backend.forward(x, height)
    return [y, *backend.backward(x, height, states, grad)]


def assert_matches_recurrence(results, x, height, grad, tolerance):
    exact = with_gradients(recurrence, [operand.double() for operand in x], height, grad.double())
    for name, ours, expected, like in zip(["y", *Operands._fields], results, exact, [x.u, *x], strict=True):
        assert (ours.shape, ours.dtype, ours.is_contiguous()) == (like.shape, like.dtype, True), name
        assert (ours - expected).norm() <= tolerance * expected.norm(), name


def strongly_decaying(x):
    """Steps near 3 and rates down to -16: a product of decays leaves float32 within two tokens."""
    rates = torch.arange(1, x.A.shape[1] + 1, device=x.A.device, dtype=x.A.dtype)
    return x._replace(A=-rates[:, None].expand_as(x.A).contiguous(), bias=torch.full_like(x.bias, 3))
