"""Adam with all of its state, the rate included, in device tensors that a CUDA graph can hold on to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class Adam:
    """PyTorch's fused AdamW over a module's trainable parameters. Without weight decay it is Adam."""

    def __init__(
        self, module: nn.Module, *, beta1: float = 0.9, eps: float = 1e-8, weight_decay: float = 0.0
    ) -> None:
        self.module, self.betas, self.eps, self.weight_decay = module, (beta1, 0.999), eps, weight_decay
        self.params: list[Tensor] = [param for param in module.parameters() if param.requires_grad]
        self.means = [torch.zeros_like(param) for param in self.params]
        self.squares = [torch.zeros_like(param) for param in self.params]
        self.counts = torch.zeros(len(self.params), device=self.params[0].device)
        self.rate = torch.zeros((), device=self.counts.device)
        self._counts = self.counts.unbind()

    def state(self) -> list[Tensor]:
        return [*self.means, *self.squares, self.counts]

    def minimise(self, loss: Tensor) -> None:
        """One update. Gradients are taken for these parameters alone, and are not kept."""
        self.apply(dict(enumerate(torch.autograd.grad(loss, self.params, allow_unused=True))))

    @torch.no_grad()
    def apply(self, gradients: Mapping[int, Tensor | None]) -> None:
        """Update the parameters at these positions."""
        given = {at: like(self.params[at], found) for at, found in gradients.items() if found is not None}

        def pick(tensors: Sequence[Tensor]) -> list[Tensor]:
            return [tensors[at] for at in given]

        adamw(
            pick(self.params),
            list(given.values()),
            pick(self.means),
            pick(self.squares),
            [],
            pick(self._counts),
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.rate,
            weight_decay=self.weight_decay,
            eps=self.eps,
            maximize=False,
        )


Minimise = Callable[[Adam, Tensor], None]


def like(param: Tensor, gradient: Tensor) -> Tensor:
    """`gradient` in the memory order of `param`: fused kernels walk both as flat arrays."""
    strides = zip(param.shape, param.stride(), gradient.stride(), strict=True)
    if all(size == 1 or ours == theirs for size, ours, theirs in strides):
        return gradient.as_strided(param.shape, param.stride())
    return torch.empty_like(param, dtype=gradient.dtype).copy_(gradient)
