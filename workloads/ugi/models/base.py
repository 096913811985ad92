"""The shape that every model has."""

from pathlib import Path

from torch import Tensor, nn


class Encoder(nn.Module):
    """A part of a model that can start from a published checkpoint."""

    def load_pretrained(self, folder: Path) -> None:
        raise NotImplementedError


class SegmentationModel(nn.Module):
    """Maps normalised images (B, 3, H, W) to logits (B, classes, H, W), background first.

    A built-in model is made as `Model(classes, image_size, deep_supervision)`, with random weights.
    """

    # The caller scales colours to [0, 1], subtracts `mean` and divides by `std`.
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def outputs(self, x: Tensor) -> list[tuple[float, Tensor]]:
        """Each map that training puts a loss on, with that loss's weight. The prediction comes first."""
        return [(1.0, self(x))]

    def load_pretrained(self, folder: Path) -> None:
        """Load every encoder strictly from the folder that `weights_input` built."""
        for child in self.children():
            if isinstance(child, Encoder):
                child.load_pretrained(folder)
