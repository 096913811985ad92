"""Our figures beside the published ones, and how our runs differ from the paper's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isfinite, nan

from orchestrator.aggregate.document import Block, Column, Row, Table, Value, number, route
from orchestrator.aggregate.results import split_sizes
from orchestrator.aggregate.study import Entry, Study
from orchestrator.aggregate.tabulate import Measure, entry_table, legend, mean_sd
from orchestrator.aggregate.wording import listing
from orchestrator.contract import Outcome
from workloads.architectures import UGI_MODELS
from workloads.report.paper import Paper

SIDES = ("Ours", "Paper", "Δ")
METRICS_PER_TABLE = 3
NOT_PROTOCOL = ("precision", "split_seed")  # the precision really used is in the cells' notes


def side_by_side(ours: Value, theirs: float, spec: str, sd: float = nan) -> list[Value]:
    published = Value(f"{theirs:{spec}} ± {sd:{spec}}", theirs, sd) if isfinite(sd) else number(theirs, spec)
    return [ours, published, number(ours.number - theirs, f"+z{spec}")]


def score_tables(
    study: Study, paper: Paper, entries: Sequence[Entry], measures: Sequence[Measure]
) -> list[Table]:
    """Nothing unless the sweep has some of the paper's datasets and models."""
    models = {entry: paper.model(study, entry) for entry in entries}
    found = [
        (source, target, entry, published)
        for source, target in [*((dataset, dataset) for dataset in study.datasets), *study.transfers]
        for entry in study.entries_on(source, target)
        if models.get(entry) and (published := paper.scores(models[entry], source, target))
        if any(study.score(entry, source, measure.metric, target) for measure in measures)
    ]
    tables: list[Table] = []
    for start in range(0, len(measures) if found else 0, METRICS_PER_TABLE):
        shown = measures[start : start + METRICS_PER_TABLE]
        rows: list[Row] = []
        for source, target, entry, published in found:
            row: list[Value | str] = [route(source, target), entry.label]
            for measure in shown:
                mean, sd = (x * measure.scale for x in published[measure.metric])
                row += side_by_side(mean_sd(study, entry, source, measure, target), mean, measure.spec, sd)
            rows.append(row)
        columns: list[Column | str] = ["Dataset", "Model"]
        columns += [Column(side, measure.heading(study)) for measure in shown for side in SIDES]
        note = f"{legend(study, [source for source, *_ in found], shown, rows)} Δ is ours minus the paper's."
        name = "published-" + "-".join(measure.metric for measure in shown)
        title = f"{listing(measure.title for measure in shown)} beside the published values"
        tables.append(Table(name, title, columns, rows, note, grouped=True, folded=bool(tables)))
    return tables


def figure_table(
    study: Study,
    paper: Paper,
    name: str,
    title: str,
    ours: Mapping[tuple[str, str], Mapping[Entry, float]],
    note: str = "",
) -> Table:
    """`ours` holds, for each (published figure, heading), the entries' values."""
    published = {entry: paper.figures(paper.model(study, entry)) for each in ours.values() for entry in each}
    entries = [entry for entry in study.entries if published.get(entry)]
    columns = []
    for (figure, heading), values in ours.items():
        if values:
            cells = [side_by_side(number(values.get(e), ".2f"), published[e][figure], ".2f") for e in entries]
            columns += [
                (Column(side, heading), [cell[at] for cell in cells]) for at, side in enumerate(SIDES)
            ]
    return entry_table(study, name, title, entries, columns, note)


def departure_blocks(study: Study, paper: Paper, entries: Sequence[Entry]) -> list[Block]:
    """For the paper's own datasets."""
    rows: dict[str, list[str]] = defaultdict(list)
    for dataset in study.datasets:
        if name := paper.dataset(dataset):
            remarks = [
                text for start, text in paper.remarks.items() if name.startswith(start) and study.outcomes
            ]
            found = _departures(study, paper, dataset, [e for e in study.entries_on(dataset) if e in entries])
            rows[" ".join([*found, *remarks]) or "Nothing that the results show."].append(dataset)
    table: list[Row] = [[listing(datasets, 16), text] for text, datasets in rows.items()]
    unknown = " A CSV does not say how its runs were trained, nor on how many images." * (not study.outcomes)
    return [
        f"The published values are from {paper.published['credit']}. Datasets are matched by name.{unknown}",
        Table("departures", "Where these runs differ from the paper's", ["Dataset", "Differences"], table),
    ]


def _departures(study: Study, paper: Paper, dataset: str, entries: Sequence[Entry]) -> list[str]:
    cells = [cell for entry in entries for cell in study.cells(entry, dataset)]
    planned = study.planned[study.planned["dataset"] == dataset]
    differing: dict[tuple[str, object], dict[object, None]] = defaultdict(dict)

    def check(what: str, ours: object, theirs: object) -> None:
        if ours != theirs:
            differing[what, theirs][ours] = None

    for cell in cells:
        if images := sum(split_sizes(cell).values()):
            check("Images", images, paper.published["images"][paper.dataset(dataset)])
    for entry in entries:
        check("Folds", study.folds(entry, dataset), paper.folds)
    check("Seeds", planned["seed"].nunique(), paper.seeds)
    for cell in cells:
        model = UGI_MODELS.get(cell.cell.architecture)
        for name, theirs in {**paper.params, **(model.defaults if model else {})}.items():
            if name not in NOT_PROTOCOL:
                check(name, cell.cell.params.get(name, theirs), theirs)
        if study.workload.selects_by_primary_metric:
            check("Checkpoint chosen by", cell.cell.primary_metric or study.primary, "iou")
    found = [f"{what}: {listing(ours, 4)} (paper: {theirs})." for (what, theirs), ours in differing.items()]
    return [*found, *["Trained in bfloat16, which the paper does not mention."] * bool(in_bfloat16(cells))]


def in_bfloat16(cells: Sequence[Outcome]) -> int:
    return sum(cell.notes.get("precision") == "bf16" for cell in cells)
