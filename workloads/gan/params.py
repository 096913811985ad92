from __future__ import annotations

from dataclasses import dataclass

from workloads.training.params import TrainingParams

ABLATIONS = ("skips", "unfreeze_last_block")


@dataclass(frozen=True, kw_only=True)
class GanParams(TrainingParams):
    epochs: int = 50
    image_size: int = 256
    lr: float = 2e-4
    batch_size: int = 1
    l1_weight: float = 100.0
    skips: int = 4  # how many of Dense121GAN's skips are kept, deepest first
    unfreeze_last_block: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_not_negative("l1_weight")
        if not 0 <= self.skips <= 4:
            raise ValueError(f"skips must be from 0 to 4, not {self.skips}")
