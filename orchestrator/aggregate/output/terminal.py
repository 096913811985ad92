"""The short table that a run ends with."""

from orchestrator.aggregate.document import route
from orchestrator.aggregate.metrics import COSTS
from orchestrator.aggregate.output.text import one_line
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.tabulate import COLLAPSED, Measure, mean_sd
from orchestrator.aggregate.wording import aligned, count, sentences

MOST_ROWS, MOST_COLUMNS = 20, 4


def terminal_table(study: Study) -> str:
    """The primary metric for each model and dataset, or the first few metrics if there is one dataset."""
    prefix = f"{study.name}: " if study.name else ""
    places = [(d, d) for d in study.datasets] + study.transfers
    if not study.metrics:
        return one_line(f"{prefix}no finished run has a metric yet")
    names = [route(source, target) for source, target in places]
    metrics = [study.primary]
    if len(places) == 1:
        metrics += [metric for metric in study.metrics if metric not in (study.primary, "collapsed", *COSTS)]
    entries = list(dict.fromkeys([*study.means(places[0][0]), *study.entries]))
    columns = [(place, Measure(metric)) for place in places for metric in metrics][:MOST_ROWS]
    grid = [["model", *(metrics if len(places) == 1 else names)[:MOST_ROWS]]]
    for entry in entries[:MOST_ROWS]:
        grid.append([entry.label])
        for (source, target), measure in columns:
            mark = f" {COLLAPSED}" * bool(study.collapsed(entry, source))
            grid[-1].append(f"{mean_sd(study, entry, source, measure, target)}{mark}")
    if len(places) > max(MOST_COLUMNS, len(entries)):
        grid = [list(row) for row in zip(["dataset", *grid[0][1:]], *grid[1:], strict=True)]
    grid = [[one_line(text) for text in row[: MOST_COLUMNS + 1]] for row in grid]
    lines = [f"  {line}" for line in aligned(grid)]
    hidden = len(entries) * len(places) - (len(grid) - 1) * (1 if len(places) == 1 else len(grid[0]) - 1)
    footer = sentences(
        f"{COLLAPSED} includes collapsed runs." * any(COLLAPSED in line for line in lines),
        f"The report has {count(hidden, 'more result')}." * (hidden > 0),
        study.primary_note,
    )
    title = f"{prefix}{names[0] if len(places) == 1 else study.primary}, mean ± SD"
    return "\n".join([one_line(title), *lines, *[f"  {one_line(footer)}"] * bool(footer)])
