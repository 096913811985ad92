"""Train, search and transfer cells, for either study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from orchestrator.contract import BadInput, Cell, Metrics, Run, load_object
from workloads.allocator import keeping_freed_memory
from workloads.data.prepared import Prepared, load_split
from workloads.training.artifacts import write_scores
from workloads.training.declaration import SegmentationWorkload
from workloads.training.loop import Loop, Merit
from workloads.training.precision import settle_precision
from workloads.training.recipe import Recipe
from workloads.training.saved import load_predictor, load_seen, save_network
from workloads.training.scoring import Scorer


def train(study: SegmentationWorkload, cell: Cell, run: Run) -> Metrics:
    data, split = Prepared(run.inputs["data"]), load_split(run.inputs["split"], cell.fold)
    recipe: Recipe = load_object(study.recipe)(cell, run, data, split.train)
    network, validates = recipe.network, study.validates(cell)
    run.note(n_train=len(split.train), n_val=len(split.val), n_test=len(split.test))
    watched = Scorer(network, data, split.val if validates else split.test)
    merit = None
    if study.selects_by_primary_metric:
        merit = _merit(cell.primary_metric or study.primary_metric, study.lower_is_better)
    loop = Loop(recipe, run, watched, "val" if validates else "test", merit)
    with keeping_freed_memory() if run.device == "cpu" else nullcontext():
        loop.train()
    seconds = {"train_seconds": loop.seconds}
    if cell.kind == "search":
        return watched.score(loop.beat).averages() | seconds

    tested = Scorer(network, data, split.test) if validates else watched
    scores = tested.score(loop.beat, keep_predictions=True)
    write_scores(run.artifacts, tested, scores)
    network.card = replace(network.card, crop_borders=data.crop_borders, exif=data.exif)
    save_network(network, run.artifacts, (data.pixel_hashes[item] for item in (*split.train, *split.val)))
    return scores.averages() | seconds


def _merit(name: str, lower_is_better: Sequence[str]) -> Merit:
    def merit(scores: Mapping[str, float]) -> float:
        if name not in scores:
            raise BadInput(
                f"primary_metric '{name}' applies to no validation image, so it cannot pick a checkpoint. "
                "Choose another, such as iou, or another split_seed."
            )
        return -scores[name] if name in lower_is_better else scores[name]

    return merit


def transfer(cell: Cell, run: Run) -> Metrics:
    assert run.upstream is not None
    data, seen = Prepared(run.inputs["data"]), load_seen(run.upstream)
    offered = (
        load_split(run.inputs["split"], cell.fold).test if "split" in run.inputs else np.arange(len(data))
    )
    items = offered[[data.pixel_hashes[item] not in seen for item in offered]]
    if not len(items):
        raise BadInput(
            f"the model was trained on all {len(offered)} images of '{cell.eval_dataset}' to be scored"
        )
    network = load_predictor(run.upstream, run.device)
    network.precision = settle_precision(cell.params["precision"], run)
    scorer = Scorer(network, data, items, any_lesion=True)
    scores = scorer.score(lambda done: run.progress(done, len(items)), keep_predictions=True)
    write_scores(run.artifacts, scorer, scores)
    run.note(n_test=len(items))
    return scores.averages() | {"left_out": float(len(offered) - len(items))}
