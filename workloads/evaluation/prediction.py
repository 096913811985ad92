"""Masks and overlays for new pictures. Threads read and write other batches while one is predicted."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from orchestrator.contract import BadInput
from workloads.data.borders import inside_borders
from workloads.data.images import channels_of, read_image, resize_channels
from workloads.evaluation.destination import Destination
from workloads.evaluation.ensemble import Ensemble

Box = tuple[slice, slice]
BATCH = 8  # three batches are in memory at their original size


def predict_pictures(
    ensemble: Ensemble, pictures: Mapping[Path, str], destination: Destination, advance: Callable[[], object]
) -> list[str]:
    """Gives the reason for each picture that could not be read. The others are all written."""
    card, paths = ensemble.card, list(pictures)

    def read(path: Path) -> tuple[str, Image.Image, Box, NDArray[np.uint8]]:
        image = read_image(path)
        channels = channels_of(image)
        box = inside_borders(channels) if card.crop_borders else (slice(None), slice(None))
        return pictures[path], image, box, resize_channels(channels[:, *box], card.image_size, card.workload)

    def write(name: str, image: Image.Image, box: Box, probabilities: Tensor) -> None:
        masks = np.zeros((len(card.classes), image.height, image.width), bool)
        masks[:, *box] = ensemble.masks(probabilities, *masks[0][box].shape)
        destination.write(name, image, masks)
        advance()

    unreadable: list[str] = []
    writing: list[Future[None]] = []
    with ThreadPoolExecutor(BATCH) as pool:
        ahead = [pool.submit(read, path) for path in paths[:BATCH]]
        for start in range(BATCH, len(paths) + BATCH, BATCH):
            reading, ahead = ahead, [pool.submit(read, path) for path in paths[start : start + BATCH]]
            batch = []
            for each in reading:
                try:
                    batch.append(each.result())
                except BadInput as error:
                    unreadable.append(str(error))
            if batch:
                names, images, boxes, resized = zip(*batch, strict=True)
                probabilities = ensemble.probabilities(np.stack(resized))
                _wait(writing)
                writing = [
                    pool.submit(write, *each)
                    for each in zip(names, images, boxes, probabilities, strict=True)
                ]
        _wait(writing)
    return unreadable


def _wait(futures: list[Future[None]]) -> None:
    for future in futures:
        future.result()
