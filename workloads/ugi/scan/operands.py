"""What every back end of the scan takes and gives."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

STATES = 16  # N in every published model
CHUNK = 16  # tokens from one saved state to the next


class Operands(NamedTuple):
    """The scan's tensors, or their gradients: G directions, b samples, L tokens, E channels, N states.

    Tokens are in row-major order whatever the direction. All but B and C are contiguous.
    """

    u: Tensor  # (b, L, E)
    delta: Tensor  # (G, b, L, E)
    A: Tensor  # (G, N, E), negative
    B: Tensor  # (G, b, L, N)
    C: Tensor  # (G, b, L, N)
    D: Tensor  # (G, E)
    bias: Tensor  # (G, E)

    @property
    def chunks(self) -> int:
        return (self.u.shape[1] + CHUNK - 1) // CHUNK

    def empty_states(self) -> Tensor:
        """Room for the state before each chunk, from which the backward pass recomputes the rest."""
        directions, batch, _, channels = self.delta.shape
        return self.A.new_empty(directions, batch, self.chunks, self.A.shape[1], channels)


class Backend(Protocol):
    def forward(self, x: Operands, height: int) -> tuple[Tensor, Tensor]:
        """The output summed over directions, and the saved states."""

    def backward(self, x: Operands, height: int, states: Tensor, grad: Tensor) -> Operands:
        """Contiguous gradients, each in the type of its operand."""


def walks(x: Operands, height: int) -> Tensor:
    """(G, L): the tokens in the order each direction visits them: rows, columns, then both backwards."""
    rows = torch.arange(x.u.shape[1], device=x.u.device)
    columns = rows.view(height, -1).T.flatten()
    return torch.stack([rows, columns, rows.flip(0), columns.flip(0)][: len(x.A)])


def random_operands(
    directions: int, batch: int, length: int, channels: int, dtype: torch.dtype, device: torch.device
) -> tuple[Operands, Tensor]:
    """Operands whose memory spans from one token to hundreds, and a gradient for their output.

    They are the same on every call, and the global random generators are left alone.
    """
    generator = torch.Generator().manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").to(device)

    weights = torch.promote_types(dtype, torch.float32)
    u, grad = normal(2, batch, length, channels).to(dtype)
    B, C = normal(directions, batch, length, 2 * STATES).to(dtype).chunk(2, dim=-1)
    delta = normal(directions, batch, length, channels).to(dtype)
    A = -normal(directions, STATES, channels).exp().to(weights)
    D, bias = normal(2, directions, channels).to(weights)
    return Operands(u, delta, A, B, C, D, 2 * bias - 3), grad
