"""What Dense121GAN owes to its skips and to its frozen encoder."""

import re
from collections.abc import Sequence

from orchestrator.aggregate.document import Block, Row, Table
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure, entry_label, legend, mean_sd, measured, score_column
from workloads.gan.catalogue import DENSE
from workloads.gan.params import GanParams
from workloads.report.beside import SIDES, side_by_side
from workloads.report.paper import UNIT, Paper, first_params

PUBLISHED_METRICS = ("iou", "dice", "mcc", "kappa", "ssim")
PUBLISHED_ON = "cvc-clinicdb"


def _setting(study: Study, entry: Entry) -> tuple[bool, int]:
    """Whether the last block was trained, and the skips. A CSV says so only in the variant's name."""
    params = first_params(study, entry) or dict(re.findall(r"(\w+)=(\w+)", entry.variant))
    skips = str(params.get("skips", ""))
    unfrozen = str(params.get("unfreeze_last_block")).lower() == "true"
    return unfrozen, int(skips) if skips.isdecimal() else GanParams.skips


def is_ablated(study: Study, entry: Entry) -> bool:
    return _setting(study, entry) != (False, GanParams.skips)


def ablation_tables(study: Study, paper: Paper, measures: Sequence[Measure]) -> list[Block]:
    """For each dataset on which an ablated Dense121GAN was trained."""
    shown = measured(
        study,
        [m for metric in ("iou", "fg_iou", *PUBLISHED_METRICS[1:]) for m in measures if m.metric == metric],
    )
    settings = {
        entry: _setting(study, entry) for entry in study.entries if paper.model(study, entry) == DENSE
    }
    rows: list[Row] = []
    beside: list[Row] = []
    datasets = []
    for dataset in study.datasets:
        entries = [entry for entry in study.entries_on(dataset) if entry in settings]
        if not any(is_ablated(study, entry) for entry in entries):
            continue
        datasets.append(dataset)
        entries.sort(key=lambda entry: (settings[entry][0], -settings[entry][1]))
        columns = [score_column(study, entries, dataset, measure) for measure in shown]
        distinct = len({settings[entry] for entry in entries}) == len(entries)
        for entry, *values in zip(entries, *columns, strict=True):
            unfrozen, skips = settings[entry]
            marked = entry_label(study, entry, [dataset])
            label = f"{'U' if unfrozen else 'F'} + S{skips}" + (
                marked.removeprefix(entry.label) if distinct else f": {marked}"
            )
            rows.append([dataset, label, *values])
            published = paper.published["ablations"].get(f"{'unfrozen' if unfrozen else 'frozen'}/{skips}")
            if published and paper.dataset(dataset) == PUBLISHED_ON:
                theirs = dict(zip(PUBLISHED_METRICS, published, strict=True))
                beside += [
                    [
                        label,
                        m.title,
                        *side_by_side(mean_sd(study, entry, dataset, m), theirs[m.metric] / UNIT, m.spec),
                    ]
                    for m in shown
                    if m.metric in theirs
                ]
    key = "F: the encoder is frozen. U: its last dense block is trained. Sk: k skip connections."
    headings = ["Dataset", "Variant", *(measure.heading(study) for measure in shown)]
    doubt = "The paper gives no SD here, and some of its Dice scores are higher than their IoUs allow."
    title = f"Ablation on {PUBLISHED_ON} beside the published values"
    return [
        Table(
            "table6-ablation",
            "Ablation of Dense121GAN",
            headings,
            rows,
            f"{key} {legend(study, datasets, shown, rows)}",
            True,
        ),
        Table(
            "published-ablation",
            title,
            ["Variant", "Metric", *SIDES],
            beside,
            doubt,
            grouped=True,
            folded=True,
        ),
    ]
