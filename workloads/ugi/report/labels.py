"""How the classes are spread over the splits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.aggregate.document import Row, Table, number
from orchestrator.aggregate.study import Study
from workloads.data.prepared import Masks, Prepared, load_split


def lesion_masks(data: Prepared, index: int) -> Masks:
    mask = np.asarray(data.masks[index])
    return (
        mask[1:] > 0
        if data.overlapping
        else mask == np.arange(1, len(data.classes) + 1, dtype=np.uint8)[:, None, None]
    )


def _classes_present(data: Prepared) -> NDArray[np.bool_]:
    return np.array([lesion_masks(data, index).any(axis=(1, 2)) for index in range(len(data))])


def label_table(study: Study) -> Table:
    rows: list[Row] = []
    for dataset in study.datasets:
        cells = [cell for entry in study.means(dataset) for cell in study.cells(entry, dataset)][:1]
        folders = [study.records.input(cell, name) for cell in cells for name in ("data", "split")]
        if not (folders and folders[0] and folders[1]):
            continue
        data, cell = Prepared(folders[0]), cells[0].cell
        split, present = load_split(folders[1], cell.fold), _classes_present(data)
        totals: list[tuple[str, Any]] = [
            ("All labels", present.sum(1)),
            ("Images without a lesion", ~present.any(1)),
            ("Images", np.ones(len(data))),
        ]
        place = f"{dataset}, fold {cell.fold}" if (cell.folds or 1) > 1 else dataset
        for label, weights in [*zip(data.classes, present.T, strict=True), *totals]:
            counts = [int(weights[part].sum()) for part in split]
            rows.append([place, label, *(number(n, ",") for n in (*counts, sum(counts)))])
    columns = ["Dataset", "Class", "Training", "Validation", "Test", "Total"]
    note = "Images that show each class at the training size. An image may show several."
    return Table("table3-labels", "Labels in each split", columns, rows, note, grouped=True)
