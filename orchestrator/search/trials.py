"""Plans a search: the same trials for each model, dataset and fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.aggregate.metrics import lower_is_better
from orchestrator.contract import BadInput, Cell
from orchestrator.planning.datasets import Datasets
from orchestrator.planning.expand import Expansion, cell_id
from orchestrator.planning.grid import CheckedGrid
from orchestrator.planning.params import describe
from orchestrator.planning.plan import Plan, Task
from orchestrator.planning.pushed import SweepFiles
from orchestrator.planning.space import Search
from orchestrator.planning.sweep import MOST_CELLS, Sweep
from orchestrator.search.asha import Rule
from orchestrator.search.draws import draw

TRIAL_PREFIX = "search/"  # of every trial's id


@dataclass(frozen=True)
class Trial:
    cell: Cell
    values: Mapping[str, Any]


@dataclass(eq=False)
class Contest:
    """The trials of one model on one fold of one dataset, in the order in which they were drawn."""

    grid: int
    rule: Rule
    trials: list[Trial] = field(default_factory=list)

    @property
    def place(self) -> dict[str, Any]:
        cell = self.trials[0].cell
        return {"model": cell.model, "dataset": cell.dataset, "fold": cell.fold}

    @property
    def name(self) -> str:
        return "{model}/{dataset}/fold{fold}".format(**self.place)


def searching(sweep: Sweep) -> Sweep:
    """Under a name of its own, a search has its own lease and experiment, and leaves the sweep's alone."""
    return sweep.model_copy(update={"name": f"{sweep.name} (search)"})


def plan_search(sweep: Sweep) -> tuple[Plan, list[Contest]]:
    """For each grid, the plan lists every contest's first trial, then every second one, and so on."""
    plan = Plan(searching(sweep), SweepFiles(sweep))
    datasets = Datasets(sweep, plan.files)
    searched = {index: grid.search for index, grid in enumerate(sweep.grids) if grid.search}
    if not searched:
        raise BadInput(
            "no grid has a `search:` key. Add one, such as:\n"
            "    search:\n      trials: 12\n      space:\n        lr: {loguniform: [1e-5, 1e-3]}"
        )
    grids = {index: _checked(CheckedGrid(plan, index, datasets), searched[index]) for index in searched}
    if (count := sum(grid.count() * searched[index].trials for index, grid in grids.items())) > MOST_CELLS:
        raise BadInput(f"this search has {count:,} trials, and the limit is {MOST_CELLS:,}. Split it.")
    contests: dict[tuple[int, str, str, int], Contest] = {}
    for index, grid in grids.items():
        trials = {each[0].cell.id: each for each in _trials(plan, grid, searched[index], datasets)}
        for task, values in trials.values():
            cell = task.cell
            if (key := (index, cell.model, cell.dataset, cell.fold)) not in contests:
                contests[key] = Contest(index, _rule(grid, searched[index], cell))
            contests[key].trials.append(Trial(cell, values))
            plan.tasks.setdefault(cell.id, task)
    return plan, list(contests.values())


def _checked(grid: CheckedGrid, search: Search) -> CheckedGrid:
    """The grid cut down to one training for each model, dataset and fold."""
    with grid.at("search"):
        if grid.vary:
            raise BadInput(
                f"this grid also varies {', '.join(grid.vary)}, and an override cannot name a variant. "
                "Give each value a grid of its own, or move it into the search's `space`."
            )
        if not grid.primary:
            raise BadInput("give this grid a `primary_metric`, which picks the winners")
        if not (grid.declared.is_installed or search.validated):
            raise BadInput(
                f"foldsweep cannot see which data {grid.declared.name} scores, and choosing on a fold's test data "
                'would inflate its results. When `cell.kind == "search"`, hold validation data out of the '
                f"fold's training part, and log `val_{grid.primary}` from it after each epoch. "
                "Then add `validated: true` here."
            )
    grid.seeds, grid.transfer, grid.extra_metrics, grid.profile = grid.seeds[:1], {}, [], False
    return grid


def _trials(
    plan: Plan, grid: CheckedGrid, search: Search, datasets: Datasets
) -> Iterator[tuple[Task, dict[str, Any]]]:
    spaces = grid.spelt(search.space, "search", "space")
    fixed = grid.spelt(search.params, "search", "params")
    with grid.at("search", "space"):
        if both := spaces.keys() & fixed.keys():
            raise BadInput(f"'{min(both)}' is also in the search's `params`")
        if seeds := [name for name in (*spaces, *fixed) if name.lower().split("_")[-1] == "seed"]:
            raise BadInput(
                f"a search may not change '{seeds[0]}': it would pick luck, and on another split its "
                "validation data would be the sweep's test data"
            )
        draws = draw(spaces, search.trials, search.seed)
    for values in draws:
        trainings, drawn = Plan(plan.sweep, plan.files), copy(grid)
        drawn.overrides = [*grid.overrides, ({}, fixed | values)]
        try:
            Expansion(trainings, drawn, datasets, {}).add_tasks()
        except BadInput as error:
            raise BadInput(f"{error}\nThat is with the search's trial {values}.") from None
        for training in trainings.tasks.values():
            identity = {**training.identity, "kind": "search", "primary_metric": grid.primary}
            variant = describe({name: training.cell.params[name] for name in values})
            cell = replace(training.cell, kind="search", variant=variant)
            cell = replace(cell, id=TRIAL_PREFIX + cell_id(cell, identity))
            if reason := trainings.blocked.get(training.cell.id):
                plan.blocked[cell.id] = reason
            yield Task(cell, identity, training.source), {name: cell.params[name] for name in values}


def _rule(grid: CheckedGrid, search: Search, cell: Cell) -> Rule:
    workload, epochs = grid.workload, cell.params.get("epochs")
    lower = lower_is_better(workload, grid.primary)
    return Rule(
        mode=search.mode or ("min" if lower else "max"),
        grace_period=search.grace_period or (max(epochs // 10, 1) if isinstance(epochs, int) else 1),
        reduction_factor=search.reduction_factor,
        keeps_best=workload.selects_by_primary_metric,
    )
