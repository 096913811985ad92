"""Runs a network over some of a dataset's images and scores each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from workloads.data.prepared import Prepared
from workloads.training import metrics
from workloads.training.bank import Bank, Keys, read_samples
from workloads.training.network import ANY_LESION, Network
from workloads.training.predictions import pack

# Images are scored independently, so these sizes are no part of a protocol.
PIXELS_AT_ONCE = {"cuda": 32 * 256**2, "cpu": 4 * 256**2}


@dataclass(frozen=True)
class Scores:
    items: Keys
    classes: list[str]
    columns: metrics.Columns
    counts: metrics.Counts  # (n, 1 + lesion classes, 4)
    packed: NDArray[np.uint8]  # the predictions, where they were asked for

    def averages(self) -> dict[str, float]:
        found = self.counts[:, 1:, :2].sum()
        return metrics.averages(self.columns) | {"collapsed": float(found == 0)}


class Scorer:
    """With `any_lesion`, classes are merged on both sides, as another dataset's classes require."""

    def __init__(self, network: Network, data: Prepared, items: Keys, *, any_lesion: bool = False) -> None:
        self.network, self.data, self.items, self.any_lesion = network, data, items, any_lesion
        self._batch_size = max(1, PIXELS_AT_ONCE[network.device.type] // network.image_size**2)
        self._bank = Bank(lambda keys: read_samples(data, keys, network.device), items, self._batch_size)

    def score(self, beat: Callable[[int], None], *, keep_predictions: bool = False) -> Scores:
        """`beat` is told how many images are done."""
        self.network.eval()
        parts: dict[str, list[Tensor]] = defaultdict(list)
        packed, done = [], 0
        for window in self._bank.windows(self.items):
            for slots in torch.from_numpy(window).to(self.network.device).split(self._batch_size):
                decided, measured = self._measure(*self._bank.take(slots))
                for name, values in measured.items():
                    parts[name].append(values)
                if keep_predictions:
                    packed.append(pack(decided.cpu().numpy()))
                beat(done := done + len(slots))
        whole = {name: torch.cat(values).cpu().numpy() for name, values in parts.items()}
        if not whole.pop("finite").all():
            raise FloatingPointError("the model's predictions are not finite: training diverged")

        counts, merged = whole.pop("counts"), whole.pop("merged")
        classes = [ANY_LESION] if self.any_lesion else self.network.classes
        columns = metrics.study_scores(counts, self.network.pools_background)
        columns |= {name: values.astype(np.float64) for name, values in whole.items()}
        columns |= metrics.lesion_scores(counts, classes)
        columns["fg_iou_any"] = metrics.where_present("iou", merged[:, 1])
        return Scores(self.items, classes, columns, counts, np.concatenate(packed or [np.empty(0, np.uint8)]))

    def truth(self, masks: Tensor) -> Tensor:
        return self.network.truth(masks, len(self.data.classes), self.data.overlapping)

    def _measure(self, images: Tensor, masks: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        probabilities, target = self.network.probabilities(images), self.truth(masks)
        truth = target > 0.5
        likeliest = probabilities.max(1, keepdim=True).indices  # on a CPU, argmax takes several times as long
        found, present = likeliest > 0, truth[:, 1:].any(1, keepdim=True)
        merged = metrics.confusion(torch.cat([~found, found], 1), torch.cat([~present, present], 1))
        measured = {"merged": merged, "finite": probabilities.sum((1, 2, 3)).isfinite()}
        if self.any_lesion:
            return found, measured | {"counts": merged}
        measured["counts"] = metrics.confusion(probabilities > 0.5, truth)
        if not self.network.pools_background:
            measured |= metrics.regression_scores(probabilities[:, 1], target[:, 1])
        elif not self.network.overlapping:
            measured["pixel_accuracy"] = truth.gather(1, likeliest).float().mean((1, 2, 3))
        return self.network.decide(probabilities), measured
