"""Pretrained encoder weights: where they come from, and how they are read. Imports nothing heavy."""

from workloads.weights.checkpoints import DENSENET121, VMAMBA_TINY, Checkpoint
from workloads.weights.fetching import weights_input
from workloads.weights.loading import load_strictly, read_state

__all__ = ["DENSENET121", "VMAMBA_TINY", "Checkpoint", "load_strictly", "read_state", "weights_input"]
