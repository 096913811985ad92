"""The epoch at which each generator converges."""

from math import isfinite
from statistics import fmean

from orchestrator.aggregate.document import TOO_FEW, Row, Table, Value, bold_best, number
from orchestrator.aggregate.stats.curves import (
    convergence_step,
    curve_name,
    has_collapsed,
    mean_curve,
    read_ahead,
)
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.wording import sentences
from workloads.gan.catalogue import DENSE
from workloads.gan.report.ablation import is_ablated
from workloads.report.beside import SIDES, side_by_side
from workloads.report.paper import Paper

MOST_MODELS = 12


def _epoch(study: Study, entry: Entry, dataset: str) -> Value:
    if has_collapsed(study, entry, dataset):
        return Value("collapsed")
    name = curve_name(study, "iou", entry, dataset)
    curve = mean_curve(study, entry, dataset, name) if name.endswith("iou") else None
    if curve is None:
        return Value()
    if (epoch := convergence_step(curve)) is None:
        return Value(TOO_FEW)
    planned = study.runs_planned(dataset)
    return Value(str(epoch), epoch, remark=f"(n = {curve.runs} of {planned})" * (curve.runs < planned))


def convergence_tables(study: Study, paper: Paper) -> tuple[Table | None, Table | None]:
    """Ours, and ours beside the paper's."""
    entries = [entry for entry in study.entries if any(study.cells(entry, d) for d in study.datasets)]
    capped, entries = len(entries) > MOST_MODELS, entries[:MOST_MODELS]
    if not entries:
        return None, None
    read_ahead(study, dict.fromkeys(study.datasets, entries))
    epochs = {
        dataset: {entry: _epoch(study, entry, dataset) for entry in entries} for dataset in study.datasets
    }
    models = {entry: paper.model(study, entry) for entry in entries if not is_ablated(study, entry)}
    pair = [[entry for entry, model in models.items() if model == wanted] for wanted in (DENSE, "unet")]
    rows: list[Row] = [[d, *bold_best(list(row.values()), lower_is_better=True)] for d, row in epochs.items()]
    columns = ["Dataset", *(entry.label for entry in entries)]
    note = sentences(
        "The first epoch whose mean test IoU reaches the last epoch's mean minus its SD.",
        "A model with most of its runs collapsed has none.",
        f"Only the first {MOST_MODELS} models are shown." * capped,
    )
    if all(len(found) == 1 for found in pair):
        (dense,), (unet,) = pair
        saved = [100 * (1 - row[dense].number / row[unet].number) for row in epochs.values()]
        rows = [[*row, number(x, ".0f")] for row, x in zip(rows, saved, strict=True)]
        if len(known := [x for x in saved if isfinite(x)]) > 1:
            for label, of in (("Minimum", min), ("Maximum", max), ("Average", fmean)):
                rows.append([label, *[Value("")] * len(entries), number(of(known), ".0f")])
        columns.append("Reduction (%)")
        note += f" The reduction is {dense.label}'s against {unet.label}."
    beside: list[Row] = [
        [dataset, entry.label, *side_by_side(row[entry], published[model], ".0f")]
        for dataset, row in epochs.items()
        for published in [paper.published["convergence"].get(paper.dataset(dataset), {})]
        for entry, model in models.items()
        if model in published and row[entry] != Value()
    ]
    title = "Convergence epochs beside the published ones"
    return (
        Table("table3-convergence", "Convergence epochs", columns, rows, note),
        Table(
            "published-convergence", title, ["Dataset", "Model", *SIDES], beside, grouped=True, folded=True
        ),
    )
