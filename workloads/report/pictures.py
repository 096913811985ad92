"""What the models predicted: confusion maps, agreement between seeds, and the worst cases."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.aggregate.document import Block, Figure, Row, Table, number
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.wording import count, listing
from orchestrator.contract import Outcome
from workloads.data.prepared import Masks, Prepared
from workloads.report import tiles
from workloads.report.tiles import Picture, Strip
from workloads.training.predictions import PREDICTIONS, load_predictions

MOST_MODELS, MOST_DATASETS, MOST_SEEDS, WORST = 5, 24, 10, 6
SCORE = "fg_iou"
TruthOf = Callable[[Prepared, int], Masks]


class Case(NamedTuple):
    """A test image with a lesion, and how the dataset's best model did on it."""

    score: float
    item: str
    outcome: Outcome


class Gallery:
    """One dataset's images and predictions. Examples are picked by rule, so that they flatter nobody."""

    def __init__(
        self, study: Study, data: Prepared, truth_of: TruthOf, cases: list[Case], examples: int
    ) -> None:
        """`cases` are in ascending order of score."""
        self.study, self.data, self._truth_of, self.worst = study, data, truth_of, cases[:WORST]
        self.dataset = cases[0].outcome.cell.dataset
        self.index = {item: place for place, item in enumerate(data.ids)}
        first_fold = min(case.outcome.cell.fold for case in cases)
        first = [case for case in cases if case.outcome.cell.fold == first_fold]
        shares = np.arange(examples, 0, -1) / (examples + 1)
        self.examples = [first[place] for place in dict.fromkeys(int(share * len(first)) for share in shares)]
        self._masks: dict[str, dict[int, Masks]] = {}

    def image(self, case: Case) -> Picture:
        return np.asarray(self.data.images[self.index[case.item]])

    def truth(self, case: Case) -> Masks:
        return self._truth_of(self.data, self.index[case.item])

    def predicted(self, outcome: Outcome, case: Case) -> Masks | None:
        """None if that run did not test this image, or worked at another size."""
        if outcome.cell.id not in self._masks:
            wanted = {self.index[each.item] for each in (*self.worst, *self.examples)}
            [path] = self.study.records.artifacts([outcome], PREDICTIONS)
            stored = zip(*load_predictions(path), strict=True) if path else ()
            self._masks[outcome.cell.id] = {int(at): masks.copy() for at, masks in stored if at in wanted}
        masks = self._masks[outcome.cell.id].get(self.index[case.item])
        return masks if masks is not None and masks.shape == self.truth(case).shape else None

    def seeds(self, entry: Entry, case: Case) -> list[Masks]:
        runs = [
            run for run in self.study.cells(entry, self.dataset) if run.cell.fold == case.outcome.cell.fold
        ]
        return [masks for run in runs[:MOST_SEEDS] if (masks := self.predicted(run, case)) is not None]


def _cases(study: Study, dataset: str) -> list[Case]:
    """From the best entry's first seed in each fold."""
    cells = [cell for entry in list(study.means(dataset))[:1] for cell in study.cells(entry, dataset)]
    runs = list({cell.cell.fold: cell for cell in reversed(cells)}.values())
    cases = [
        Case(score, item, run)
        for run, frame in zip(runs, study.records.item_scores(runs, SCORE), strict=True)
        if frame is not None
        for item, score in zip(frame["item"], frame["score"], strict=True)
        if np.isfinite(score)
    ]
    return sorted(cases, key=lambda case: case[:2])


def picture_blocks(study: Study, truth_of: TruthOf) -> list[Block]:
    """Nothing for a CSV, which has no predictions."""
    galleries, gone = [], []
    datasets = study.datasets[:MOST_DATASETS]
    examples = 3 if len(datasets) < 3 else 1
    for dataset in datasets:
        if cases := _cases(study, dataset):
            if folder := study.records.input(cases[0].outcome, "data"):
                galleries.append(Gallery(study, Prepared(folder), truth_of, cases, examples))
            else:
                gone.append(dataset)
    notes = [
        f"The store no longer has the prepared images of {listing(gone)}." * bool(gone),
        f"Only the first {MOST_DATASETS} datasets are shown."
        * (len(study.datasets) > MOST_DATASETS and bool(galleries)),
    ]
    if not galleries:
        return list(notes)
    points: Counter[Entry] = Counter()
    for gallery in galleries:
        points.update(
            {entry: len(study.entries) - at for at, entry in enumerate(study.means(gallery.dataset))}
        )
    entries = [entry for entry, _ in points.most_common(MOST_MODELS)]
    rule = "quartiles" if examples > 1 else "median"
    choice = f"The images lie at the {rule} of the best model's foreground IoU in its first fold."
    choice += f" The best {MOST_MODELS} models are shown." * (len(points) > MOST_MODELS)
    return [
        *_confusion(galleries, entries, choice),
        *_agreement(galleries, entries, choice),
        *_worst(galleries),
        *notes,
    ]


def _confusion(galleries: Sequence[Gallery], entries: Sequence[Entry], choice: str) -> list[Figure]:
    strips, several_classes = [], False
    for gallery in galleries:
        for case in gallery.examples:
            truth, runs = gallery.truth(case), [gallery.seeds(entry, case) for entry in entries]
            maps = [tiles.tile(tiles.confusion_map(truth, seeds[0])) if seeds else None for seeds in runs]
            given = tiles.tile(gallery.image(case), smooth=True), tiles.tile(tiles.truth_map(truth))
            strips.append(Strip(gallery.dataset, [*given, *maps]))
            several_classes |= len(truth) > 1
    key = dict(list(tiles.CONFUSION.items())[: 4 + several_classes])
    headings = ["Image", "Truth", *(entry.label for entry in entries)]
    return tiles.sheets(
        "confusion", f"Confusion maps of each model's first seed. {choice}", headings, strips, key
    )


def _agreement(galleries: Sequence[Gallery], entries: Sequence[Entry], choice: str) -> list[Figure]:
    strips = []
    for gallery in galleries:
        for case in gallery.examples:
            image, truth = gallery.image(case), gallery.truth(case)
            runs = [gallery.seeds(entry, case) for entry in entries]
            if any(len(seeds) > 1 for seeds in runs):
                overlays = [tiles.agreement_overlay(image, truth, s) if len(s) > 1 else None for s in runs]
                captions = ["", *(count(len(seeds), "seed") for seeds in runs)]
                strips.append(Strip(gallery.dataset, [tiles.tile(image, smooth=True), *overlays], captions))
    caption = f"How many seeds predict a lesion at each pixel. {choice}"
    key = {**tiles.AGREEMENT, "True outline": tiles.WHITE}
    return tiles.sheets("agreement", caption, ["Image", *(entry.label for entry in entries)], strips, key)


def _worst(galleries: Sequence[Gallery]) -> list[Block]:
    strips = []
    rows: list[Row] = []
    for gallery in galleries:
        overlays = []
        for case in gallery.worst:
            cell, masks = case.outcome.cell, gallery.predicted(case.outcome, case)
            image, truth = gallery.image(case), gallery.truth(case)
            overlays.append(None if masks is None else tiles.prediction_overlay(image, truth, masks))
            label = Entry(cell.model, cell.variant).label
            rows.append(
                [cell.dataset, label, case.item, str(cell.fold), str(cell.seed), number(case.score, ".4f")]
            )
        captions = [f"{case.item}: {case.score:.2f}" for case in gallery.worst]
        strips.append(Strip(f"{gallery.dataset}\n{label}", overlays, captions))
    caption = (
        "The test images on which each dataset's best model has its lowest foreground IoU, given below each."
    )
    columns = ["Dataset", "Model", "Image", "Fold", "Seed", "Foreground IoU"]
    return [
        *tiles.sheets(
            "worst-cases", caption, (), strips, {"Predicted": tiles.ORANGE, "True outline": tiles.WHITE}
        ),
        Table("worst-cases", "The worst cases by name", columns, rows, grouped=True, folded=True),
    ]
