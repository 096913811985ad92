"""The endoscopy study's report sections: the paper's Tables 3 and 5 to 9, and its figures."""

from dataclasses import asdict
from math import isfinite

from orchestrator.aggregate.document import Block, Section
from orchestrator.aggregate.figures.convergence import convergence_figure
from orchestrator.aggregate.figures.cost import cost_figure
from orchestrator.aggregate.figures.retention import grr_figure
from orchestrator.aggregate.figures.scores import scores_figure
from orchestrator.aggregate.sections.cost import COST_TITLES, pet_tables
from orchestrator.aggregate.sections.families import family_blocks
from orchestrator.aggregate.sections.transfer import transfer_tables
from orchestrator.aggregate.stats.retention import grr
from orchestrator.aggregate.stats.tradeoffs import PET_COSTS, pet
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure, by_model, measured
from workloads.report.beside import departure_blocks, figure_table, score_tables
from workloads.report.paper import Paper
from workloads.report.pictures import picture_blocks
from workloads.report.scores import (
    FOREGROUND,
    other_metrics,
    predicting_nothing,
    require_fractions,
    shared_methods,
)
from workloads.ugi.params import UgiParams
from workloads.ugi.report.efficiency import efficiency_tables
from workloads.ugi.report.labels import label_table, lesion_masks

PAPER = Paper(
    __name__,
    asdict(UgiParams()),
    folds=1,
    seeds=3,
    remarks={"": "The split is drawn anew, so the test images are not the paper's."},
)
ACCURACY, IOU, DICE, LESION_IOU = (
    Measure(metric, f"{title} (%)", ".2f", 100)
    for metric, title in (
        ("pixel_accuracy", "Pixel accuracy"),
        ("iou", "IoU"),
        ("dice", "Dice"),
        ("fg_iou", "Foreground IoU"),
    )
)
DATASETS_PER_TABLE = 2
POOLING = "As in the paper, IoU and Dice include the background, so predicting nothing scores well on them."
PROTOCOL = (
    "Each model was trained on Dice plus focal loss (γ 2, background included) by AdamW, with cosine warm "
    "restarts after 10, 30, 70 and 150 epochs. Each epoch turned every image by a random quarter turn, and "
    "flipped it and rotated it by any angle with a probability of 0.5 each. The weights with the best "
    "primary metric on the validation images are reported, and the test images were scored once. Outputs "
    "are thresholded at 0.5. IoU and Dice pool the counts of all classes, background included."
)
BINARY = (
    "The other dataset is scored as lesion against background. Foreground GRR uses lesion-only IoU, "
    "whatever the class, on both sides."
)
COUNTING = (
    "Our counts leave out layers that never affect the output, which the paper's include: about 9 M "
    "parameters in VM-UNETV2, and 2 M in M2SNet and PraNet. M2SNet's GFLOPs are those of its published "
    "dense form, though about half as many run. The paper trained on an RTX 3080 and an RTX 4080."
)


def sections(study: Study) -> list[Section]:
    require_fractions(study)
    paper_measures = measured(study, [ACCURACY, IOU, DICE])
    with_lesions = measured(study, [ACCURACY, IOU, DICE, LESION_IOU])
    basis = IOU if study.basis == "iou" else Measure(study.basis)
    transfer = transfer_tables(study, paper_measures, with_lesions, "table9-generalisation", BINARY)
    efficiency = [*efficiency_tables(study), *pet_tables(study, basis, "table7-pet")]
    return [
        Section("Results", [scores_figure(study), *_results(study, with_lesions)]),
        Section("Families", family_blocks(study, basis, "table8-families")),
        Section("Convergence", [convergence_figure(study, study.primary, "Epoch")]),
        Section("Transfer", [*transfer, grr_figure(study)]),
        Section("Cost", [*efficiency, cost_figure(study)]),
        Section("Predictions", picture_blocks(study, lesion_masks)),
        Section("Beside the paper", _beside(study, paper_measures)),
        Section("Methods", [PROTOCOL, *shared_methods(study), label_table(study)] if study.outcomes else []),
    ]


def _results(study: Study, measures: list[Measure]) -> list[Block]:
    blocks: list[Block] = [f"{POOLING} {FOREGROUND}" * (LESION_IOU in measures)]
    datasets = [d for d in study.datasets if any(study.means(d, measure.metric) for measure in measures)]
    for start in range(0, len(datasets), DATASETS_PER_TABLE):
        shown = datasets[start : start + DATASETS_PER_TABLE]
        title = f"Performance on {' and '.join(shown)}"
        blocks.append(
            by_model(study, "table5-performance", title, shown, measures, predicting_nothing(study))
        )
    return [*blocks, *other_metrics(study, measures)]


def _beside(study: Study, measures: list[Measure]) -> list[Block]:
    tables = score_tables(study, PAPER, study.entries, measures)
    if not tables:
        return []
    costs = {
        (c, COST_TITLES[c]): {e: found[c] for e, found in study.costs.items() if c in found}
        for c in PET_COSTS
    }
    rates = {
        entry: rate
        for pair in study.transfers
        if tuple(map(PAPER.dataset, pair)) == ("ugi-self", "edd2020")
        for entry in study.entries_on(*pair)
        if isfinite(rate := grr(study, entry, *pair))
    }
    pets, note = _comparable_pet(study)
    derived = {("pet", "PET (%)"): pets, ("grr", "GRR (%)"): rates}
    return [
        *departure_blocks(study, PAPER, study.entries),
        *tables,
        figure_table(
            study,
            PAPER,
            "published-pet-grr",
            "PET and GRR beside the published values",
            derived,
            COUNTING * bool(pets and study.outcomes),
        ),
        note,
        figure_table(
            study,
            PAPER,
            "published-efficiency",
            "Efficiency beside the published values",
            costs,
            COUNTING * bool(study.outcomes),
        ),
    ]


def _comparable_pet(study: Study) -> tuple[dict[Entry, float], str]:
    """PET is relative, so it stands beside the paper's only if models, datasets and device are the paper's."""
    found = pet(study)
    scores: dict[Entry, float] = {}
    for each in found:
        models = sorted(PAPER.model(study, entry) for entry in each.scores)
        datasets = sorted(map(PAPER.dataset, each.datasets))
        same_device = not each.device or any(card in each.device for card in ("RTX 3080", "RTX 4080"))
        if same_device and (models, datasets) == (
            sorted(PAPER.published["models"]),
            sorted(PAPER.published["images"]),
        ):
            scores |= each.scores
    if scores:
        unnamed = not any(each.device for each in found)
        return (
            scores,
            "PET is set beside the paper's as if the latencies were from the paper's GPU." * unnamed,
        )
    why = (
        "PET is not set beside the paper's, which holds only for its 17 models, its two datasets and its GPU."
    )
    return {}, why * bool(found)
