"""Masks and overlays for new pictures. Threads read and write other batches while one is predicted."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from orchestrator.contract import BadInput
from workloads.allocator import keeping_freed_memory
from workloads.data.borders import inside_borders
from workloads.data.images import channels_of, read_image, resize_channels
from workloads.data.threads import in_threads
from workloads.evaluation.destination import Destination
from workloads.evaluation.ensemble import Ensemble

BATCH = 8  # three batches are in memory at their original size


class Reading(NamedTuple):
    name: str
    image: Image.Image
    box: tuple[slice, slice]  # what the model sees of it
    resized: NDArray[np.uint8]


def predict_pictures(
    ensemble: Ensemble, pictures: Mapping[Path, str], destination: Destination, show: Callable[[int], None]
) -> list[str]:
    """Gives the reason for each picture that could not be read. The others are all written."""
    card = ensemble.card
    unreadable: list[str] = []

    def read(path: Path) -> Reading | None:
        try:
            image = read_image(path, exif=card.exif)
        except BadInput as error:
            unreadable.append(str(error))
            return None
        channels = channels_of(image)
        box = inside_borders(channels) if card.crop_borders else (slice(None), slice(None))
        return Reading(
            pictures[path], image, box, resize_channels(channels[:, *box], card.image_size, card.workload)
        )

    def write(reading: Reading, probabilities: Tensor) -> None:
        name, image, box, _ = reading
        masks = np.zeros((len(card.classes), image.height, image.width), bool)
        masks[:, *box] = ensemble.masks(probabilities, *masks[0][box].shape)
        destination.write(name, image, masks)

    def predicted() -> Iterator[tuple[Reading, Tensor]]:
        readings = filter(None, in_threads(read, pictures, BATCH))
        while batch := list(islice(readings, BATCH)):
            yield from zip(
                batch, ensemble.probabilities(np.stack([each.resized for each in batch])), strict=True
            )

    with keeping_freed_memory():
        for done, _ in enumerate(in_threads(lambda pair: write(*pair), predicted(), BATCH), 1):
            show(done)
    return sorted(unreadable)
