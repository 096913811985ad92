"""Mixed precision without the casts.

Autocast copies each weight to bfloat16 and each gradient back, at every step. Here the layers read
standing bfloat16 copies, and one kernel reads the bfloat16 gradients, updates the float32 weights and
writes the copies. The numbers are the same, for 28 bytes of traffic per weight instead of 40.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from workloads.training.adam import Adam, like

CAST_BY_AUTOCAST = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)
BLOCK = 2048


class HalfWeights:
    def __init__(self, optimizer: Adam) -> None:
        self._optimizer = optimizer
        position = {param: at for at, param in enumerate(optimizer.params)}
        self._layers = {
            layer: position[layer.weight]
            for layer in optimizer.module.modules()
            if isinstance(layer, CAST_BY_AUTOCAST)
            and layer.weight in position
            and layer.weight.numel() % 8 == 0  # whole 16-byte loads
        }
        self._halves = {
            at: nn.Parameter(optimizer.params[at].detach().bfloat16()) for at in self._layers.values()
        }
        device = optimizer.counts.device
        blocks = [
            (at, start, half.numel())
            for at, half in self._halves.items()
            for start in range(0, half.numel(), BLOCK)
        ]
        self._blocks = torch.tensor(blocks, dtype=torch.int32, device=device)
        self._addresses = [[0] * 5 for _ in optimizer.params]
        self._table = torch.zeros(len(optimizer.params), 5, dtype=torch.int64, device=device)
        self._updated = torch.zeros_like(optimizer.counts)

    @contextmanager
    def installed(self) -> Iterator[None]:
        for layer, at in self._layers.items():
            layer.weight = self._halves[at]
        try:
            yield
        finally:
            for layer, at in self._layers.items():
                layer.weight = self._optimizer.params[at]

    @torch.no_grad()
    def refresh(self) -> None:
        for at, half in self._halves.items():
            half.copy_(self._optimizer.params[at])

    def minimise(self, loss: Tensor) -> None:
        """As `Adam.minimise`, for a loss computed while the copies were installed."""
        adam = self._optimizer
        read = [self._halves.get(at, param) for at, param in enumerate(adam.params)]
        gradients = dict(enumerate(torch.autograd.grad(loss, read, allow_unused=True)))
        held = []  # keeps the gradients allocated until the kernel is launched
        for at, half in self._halves.items():
            if (gradient := gradients.pop(at)) is not None:
                gradient = like(half, gradient)
                held.append(gradient.clone() if gradient.data_ptr() % 16 else gradient)
                tensors = (held[-1], half, adam.params[at], adam.means[at], adam.squares[at])
                self._addresses[at] = [tensor.data_ptr() for tensor in tensors]
        adam.apply(gradients)
        if not held:
            return
        if not (loss.is_cuda and torch.cuda.is_current_stream_capturing()):
            self.publish_addresses()
        adam.counts.add_(self._updated)
        beta1, beta2 = adam.betas
        _adamw[(len(self._blocks),)](
            self._blocks,
            self._table,
            adam.counts,
            adam.rate,
            LOG2_BETA1=math.log2(beta1),
            LOG2_BETA2=math.log2(beta2),
            GAIN1=1 - beta1,
            GAIN2=1 - beta2,
            EPS=adam.eps,
            DECAY=adam.weight_decay,
            BLOCK=BLOCK,
            num_warps=8,
        )

    def publish_addresses(self) -> None:
        """Tell the kernel where the last step's gradients lie. A capture must end before this."""
        addresses = torch.tensor(self._addresses)
        self._table.copy_(addresses, non_blocking=True)
        self._updated.copy_((addresses[:, 0] != 0).float(), non_blocking=True)


@triton.jit  # type: ignore[untyped-decorator]
def _adamw(  # type: ignore[no-untyped-def]
    blocks,
    table,
    counts,
    rate,
    LOG2_BETA1: tl.constexpr,
    LOG2_BETA2: tl.constexpr,
    GAIN1: tl.constexpr,
    GAIN2: tl.constexpr,
    EPS: tl.constexpr,
    DECAY: tl.constexpr,
    BLOCK: tl.constexpr,
):
    block = blocks + 3 * tl.program_id(0)
    at = tl.load(block)
    addresses = table + 5 * at
    if tl.load(addresses) != 0:
        offsets = tl.multiple_of(tl.load(block + 1), BLOCK) + tl.arange(0, BLOCK)
        inside = offsets < tl.multiple_of(tl.load(block + 2), 8)
        gradients = tl.multiple_of(tl.load(addresses).to(tl.pointer_type(tl.bfloat16)), 16) + offsets
        halves = tl.multiple_of(tl.load(addresses + 1).to(tl.pointer_type(tl.bfloat16)), 16) + offsets
        params = tl.multiple_of(tl.load(addresses + 2).to(tl.pointer_type(tl.float32)), 16) + offsets
        means = tl.multiple_of(tl.load(addresses + 3).to(tl.pointer_type(tl.float32)), 16) + offsets
        squares = tl.multiple_of(tl.load(addresses + 4).to(tl.pointer_type(tl.float32)), 16) + offsets

        gradient = tl.load(gradients, inside).to(tl.float32)
        mean, square, param = tl.load(means, inside), tl.load(squares, inside), tl.load(params, inside)
        count, lr = tl.load(counts + at), tl.load(rate)
        mean += GAIN1 * (gradient - mean)
        square += GAIN2 * (gradient * gradient - square)
        spread = tl.sqrt(square / (1 - tl.exp2(count * LOG2_BETA2))) + EPS
        param -= lr * DECAY * param
        param -= lr / (1 - tl.exp2(count * LOG2_BETA1)) * mean / spread
        tl.store(means, mean, inside)
        tl.store(squares, square, inside)
        tl.store(params, param, inside)
        tl.store(halves, param.to(tl.bfloat16), inside)
