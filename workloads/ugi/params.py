from __future__ import annotations

from dataclasses import dataclass

from workloads.training.params import TrainingParams


@dataclass(frozen=True, kw_only=True)
class UgiParams(TrainingParams):
    epochs: int = 150
    image_size: int = 224
    lr: float = 1e-4
    batch_size: int = 8
    weight_decay: float = 0.01
    deep_supervision: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_not_negative("weight_decay")
