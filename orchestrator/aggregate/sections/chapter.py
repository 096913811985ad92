"""One workload's part of the report: the generic sections, and those that the workload brings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from orchestrator.aggregate.document import Block, Section
from orchestrator.aggregate.figures.convergence import convergence_figure
from orchestrator.aggregate.figures.cost import cost_figure
from orchestrator.aggregate.figures.retention import grr_figure
from orchestrator.aggregate.figures.scores import scores_figure
from orchestrator.aggregate.sections.answer import answer
from orchestrator.aggregate.sections.comparisons import pair_blocks, rank_blocks
from orchestrator.aggregate.sections.cost import cost_table, pet_tables
from orchestrator.aggregate.sections.families import family_blocks
from orchestrator.aggregate.sections.gaps import gap_blocks
from orchestrator.aggregate.sections.methods import design_blocks
from orchestrator.aggregate.sections.results import interval_table, result_blocks
from orchestrator.aggregate.sections.transfer import transfer_tables
from orchestrator.aggregate.stats.comparisons import compare
from orchestrator.aggregate.stats.ranks import rank
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import Measure
from orchestrator.contract import BadInput, StoreError, load_object

METHODS = "Methods"


@dataclass(frozen=True)
class Chapter:
    name: str
    answer: Section
    sections: list[Section]
    methods: list[Block | None]
    problem: str  # why the workload's own sections are absent


def chapter(study: Study) -> Chapter:
    """A section of the workload's replaces the generic one with its title. Others follow the generic ones."""
    comparisons, ranking = compare(study), rank(study)
    own, problem = _own_sections(study)
    primary, basis = Measure(study.primary), Measure(study.basis)
    moved = list(dict.fromkeys([primary, basis]))
    generic: dict[str, Callable[[], Sequence[Block | None]]] = {
        "Results": lambda: [scores_figure(study), *result_blocks(study)],
        "Uncertainty": lambda: [*pair_blocks(study, comparisons), interval_table(study, primary)],
        "Across datasets": lambda: rank_blocks(study, ranking),
        "Families": lambda: family_blocks(study, basis),
        "Convergence": lambda: [convergence_figure(study, study.primary)],
        "Transfer": lambda: [*transfer_tables(study, moved, moved), grr_figure(study)],
        "Cost": lambda: [cost_table(study), *pet_tables(study, basis), cost_figure(study)],
    }
    methods = [*own.pop(METHODS, ()), *design_blocks(study)]
    parts = {title: own[title] if title in own else make() for title, make in generic.items()} | own
    sections = [Section(title, blocks) for title, blocks in parts.items()]
    sections.append(Section("Missing and collapsed runs", gap_blocks(study)))
    return Chapter(study.name, answer(study, comparisons, ranking), sections, methods, problem)


def _own_sections(study: Study) -> tuple[dict[str, list[Block | None]], str]:
    own: dict[str, list[Block | None]] = {}
    if study.workload.report and study.metrics:
        try:
            for section in load_object(study.workload.report)(study):
                own.setdefault(section.title, []).extend(section.blocks)
        except (BadInput, StoreError):
            raise  # once it is mended, the report can be made whole
        except Exception as error:  # a sweep's results are worth more than one workload's extras
            return own, f"{study.workload.report} failed, so some of its sections are absent: {error!r}"
    return own, ""
