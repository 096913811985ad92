"""The Dense121GAN study's report sections: the paper's Tables 1 to 4 and 6, and its figures."""

from dataclasses import asdict

from orchestrator.aggregate.document import Block, Section
from orchestrator.aggregate.figures.convergence import convergence_figure
from orchestrator.aggregate.figures.cost import cost_figure
from orchestrator.aggregate.figures.scores import scores_figure
from orchestrator.aggregate.sections.cost import COST_TITLES, cost_columns, pet_tables
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import Measure, by_dataset, entry_table, measured
from workloads.data.prepared import Masks, Prepared
from workloads.gan.params import GanParams
from workloads.gan.report.ablation import ablation_tables, is_ablated
from workloads.gan.report.convergence import convergence_tables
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
from workloads.report.timing import time_table, timed_datasets

PAPER = Paper(
    __name__,
    asdict(GanParams()),
    folds=5,
    seeds=1,
    remarks={
        "cvc-clinicdb": "The paper's folds vary less than folds of whole sequences would, so ours may score lower.",
        "busi": "By default near-duplicate images share a fold; the paper splits by image.",
        "mvtec": "By default only the official test folder is used. The paper says that it added the good "
        "training images, but its IoUs are above what that allows.",
    },
)
_TITLES = {"iou": "IoU", "dice": "Dice", "specificity": "SPEC", "mcc": "MCC", "npv": "NPV", "kappa": "Kappa"}
OVERLAP = [Measure(metric, title, ".4f") for metric, title in _TITLES.items()]
REGRESSION = [
    Measure(m, title, ".4f")
    for m, title in {"mse": "MSE", "ssim": "SSIM", "r2": "R²", "smape": "SMAPE"}.items()
]
LESION_IOU = Measure("fg_iou", "Foreground IoU", ".4f")
EFFICIENCY = ("params_m", "trainable_m", "frozen_m", "size_mb", "inference_memory_gb")
PROTOCOL = (
    "Each generator was trained as in pix2pix, against a PatchGAN and with an L1 term, by Adam (β1 0.5) at a "
    "learning rate that falls linearly over the second half of training. Only MVTec's training images were "
    "augmented, with all eight turns and flips. The last epoch's weights are reported; the scores taken "
    "after each epoch serve only the curves. Outputs are thresholded at 0.5, and an empty prediction on an "
    "empty mask scores 0, as in the paper."
)


def sections(study: Study) -> list[Section]:
    require_fractions(study)
    converged, converged_beside = convergence_tables(study, PAPER)
    return [
        Section("Results", [scores_figure(study), *_results(study)]),
        Section("Convergence", [convergence_figure(study, "iou", "Epoch"), converged]),
        Section("Cost", [*_efficiency(study), time_table(study, timed_datasets(study)), cost_figure(study)]),
        Section("Ablation", ablation_tables(study, PAPER, [*OVERLAP, *REGRESSION, LESION_IOU])),
        Section("Predictions", picture_blocks(study, _truth)),
        Section("Beside the paper", _beside(study, converged_beside)),
        Section("Methods", [PROTOCOL, *shared_methods(study)] if study.outcomes else []),
    ]


def _truth(data: Prepared, index: int) -> Masks:
    return data.masks[index : index + 1] > 127


def _results(study: Study) -> list[Block | None]:
    nothing = predicting_nothing(study, iou=0, dice=0, specificity=1, mcc=0, kappa=0)
    overlap = measured(study, [OVERLAP[0], LESION_IOU, *OVERLAP[1:]])
    return [
        FOREGROUND * (LESION_IOU in overlap),
        by_dataset(
            study, "table1-segmentation", "Segmentation and classification", overlap, baseline=nothing
        ),
        by_dataset(
            study, "table2-regression", "Regression and perceptual quality", measured(study, REGRESSION)
        ),
        *other_metrics(study, [*overlap, *REGRESSION]),
    ]


def _efficiency(study: Study) -> list[Block]:
    entries = list(study.costs)
    columns = cost_columns(study, entries, [*EFFICIENCY, "gflops", "latency_ms"])
    table = entry_table(
        study, "table4-efficiency", "Computational efficiency of the generators", entries, columns
    )
    return [table, *pet_tables(study, Measure(study.basis, _TITLES.get(study.basis, ""), ".4f"))]


def _beside(study: Study, convergence: Block | None) -> list[Block | None]:
    entries = [entry for entry in study.entries if not is_ablated(study, entry)]
    tables = score_tables(study, PAPER, entries, measured(study, [*OVERLAP, *REGRESSION]))
    if not tables:
        return []
    costs = {
        (cost, COST_TITLES[cost]): {
            e: study.costs[e][cost] for e in entries if cost in study.costs.get(e, {})
        }
        for cost in EFFICIENCY
    }
    note = "The paper's sizes are two to three times what its weights take, and its memory is TensorFlow's."
    efficiency = figure_table(
        study, PAPER, "published-efficiency", "Efficiency beside the published values", costs, note
    )
    return [*departure_blocks(study, PAPER, entries), *tables, convergence, efficiency]
