"""Finds the picture within an endoscope's black borders."""

import numpy as np
from numpy.typing import NDArray

BORDER_LEVEL = 24  # no channel of a black border is brighter


def inside_borders(channels: NDArray[np.uint8]) -> tuple[slice, slice]:
    """Rows and columns: the widest lit band of each. Text on the border lights too few to count."""
    lit = channels.max(axis=0) > BORDER_LEVEL
    columns = _longest_run(lit.mean(axis=0))
    return _longest_run(lit[:, columns].mean(axis=1)), columns


def _longest_run(shares: NDArray[np.float64]) -> slice:
    edges = np.flatnonzero(np.diff(shares > shares.max() / 5, prepend=False, append=False)).reshape(-1, 2)
    return slice(*max(edges.tolist(), key=lambda run: run[1] - run[0], default=[None]))
