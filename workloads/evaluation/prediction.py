"""Masks and overlays for new pictures. Threads read and write other batches while one is predicted."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from orchestrator.contract import BadInput
from workloads.data.images import read_image, resize_image
from workloads.evaluation.destination import Destination
from workloads.evaluation.ensemble import Ensemble

BATCH = 8  # three batches are in memory at their original size


def predict_pictures(
    ensemble: Ensemble, pictures: Mapping[Path, str], destination: Destination, advance: Callable[[], object]
) -> list[str]:
    """Gives the reason for each picture that could not be read. The others are all written."""
    card, paths = ensemble.card, list(pictures)

    def read(path: Path) -> tuple[str, Image.Image, NDArray[np.uint8]]:
        image = read_image(path)
        return pictures[path], image, resize_image(image, card.image_size, card.workload)

    def write(name: str, image: Image.Image, probabilities: Tensor) -> None:
        destination.write(name, image, ensemble.masks(probabilities, image.height, image.width))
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
                names, images, resized = zip(*batch, strict=True)
                probabilities = ensemble.probabilities(np.stack(resized))
                _wait(writing)
                writing = [
                    pool.submit(write, *each) for each in zip(names, images, probabilities, strict=True)
                ]
        _wait(writing)
    return unreadable


def _wait(futures: list[Future[None]]) -> None:
    for future in futures:
        future.result()
