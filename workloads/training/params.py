"""The parameters that both studies take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TrainingParams:
    epochs: int
    image_size: int
    lr: float
    batch_size: int
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    weights: str = "imagenet"  # or `none`, or a file
    split_seed: int = 0
    transfer_on: Literal["test", "all"] = "test"

    def __post_init__(self) -> None:
        self.require_positive("epochs", "lr", "batch_size")
        self.require_not_negative("split_seed")
        if self.image_size < 64 or self.image_size % 32:
            raise ValueError(f"image_size must be a multiple of 32 from 64 up, not {self.image_size}")

    def require_positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < float("inf"):
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")

    def require_not_negative(self, *names: str) -> None:
        for name in names:
            if not 0 <= getattr(self, name) < float("inf"):
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}")
