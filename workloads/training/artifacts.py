"""What a train or transfer cell keeps of its test images."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from PIL import Image
from pyarrow import parquet

from workloads.data.overlay import tinted
from workloads.training.metrics import COUNTS
from workloads.training.predictions import PREDICTIONS, SCORES, save_predictions, unpack
from workloads.training.scoring import Scorer, Scores

SAMPLES = 4


def write_scores(folder: Path, scorer: Scorer, scores: Scores) -> None:
    ids = [scorer.data.ids[item] for item in scores.items]
    groups = [scorer.data.groups[item] for item in scores.items]
    parquet.write_table(pa.table({"item": ids, "group": groups, **scores.columns}), folder / SCORES)
    channels = ["background", *scores.classes]
    counts = {
        "item": [item for item in ids for _ in channels],
        "class": channels * len(ids),
        **dict(zip(COUNTS, scores.counts.reshape(-1, len(COUNTS)).T, strict=True)),
    }
    parquet.write_table(pa.table(counts), folder / "counts.parquet")
    save_predictions(folder / PREDICTIONS, scores.items, scores.packed)
    _write_samples(folder / "samples", scorer, scores)


def _write_samples(folder: Path, scorer: Scorer, scores: Scores) -> None:
    """Image, truth and prediction side by side. Every model shows the same, evenly spaced images."""
    folder.mkdir(exist_ok=True)
    for number, at in enumerate(np.unique(np.linspace(0, len(scores.items) - 1, SAMPLES, dtype=int)), 1):
        item = scores.items[at]
        image = Image.fromarray(scorer.data.images[item])
        truth = scorer.truth(torch.tensor(scorer.data.masks[item][None]))[0, 1:] > 0.5
        if scorer.any_lesion:
            truth = truth.any(0, keepdim=True)
        panels = [image, tinted(image, truth.numpy()), tinted(image, unpack(scores.packed[at]))]
        Image.fromarray(np.hstack([np.asarray(panel) for panel in panels])).save(
            folder / f"{number}-image-truth-prediction.png"
        )
