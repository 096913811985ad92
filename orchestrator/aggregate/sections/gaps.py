"""The runs that the tables lack, or should be read with care for."""

import numpy as np
import pandas as pd

from orchestrator.aggregate.document import Block, Row, Table, number, route
from orchestrator.aggregate.results import RUN, at_home, is_run, labels, planned_frame
from orchestrator.aggregate.study import Entry, Study

_COLUMNS = ["Dataset", "Model", "Fold", "Seed"]


def _rows(runs: pd.DataFrame) -> list[list[str]]:
    return [
        [
            route(source, target),
            Entry(model, variant).label,
            str(fold),
            str(seed),
        ]
        for _, model, variant, source, target, fold, seed in runs[RUN].itertuples(False, None)
    ]


def _cause(error: str | None) -> str:
    return (error or "").strip().partition("\n")[0][:200]


def gap_blocks(study: Study) -> list[Block]:
    unfinished = [outcome for outcome in study.outcomes if outcome.state != "done"]
    errors = {tuple(map(labels(each.cell).get, RUN)): each.error for each in unfinished if is_run(each)}
    absent = study.planned[study.planned["state"] != "done"]
    absent = absent.sort_values("state", key=lambda states: states == "pending", kind="stable")
    missing: list[Row] = [
        [*row, state, _cause(errors.get(key))]
        for row, key, state in zip(
            _rows(absent), absent[RUN].itertuples(False, None), absent["state"], strict=True
        )
    ]
    missing += [
        [
            f"({each.cell.kind})",
            Entry(each.cell.model, each.cell.variant).label,
            "",
            "",
            each.state,
            _cause(each.error),
        ]
        for each in unfinished
        if not is_run(each)
    ]
    if study.metrics:
        trained = at_home(study.runs)
        unscored = _rows(trained[~np.isfinite(trained[study.primary])])
        missing += [[*row, "done", f"{study.primary} is absent or not finite"] for row in unscored]
    hampered = [each for each in study.outcomes if is_run(each) and each.state == "done" and each.error]
    missing += [
        [*row, "done", _cause(each.error)]  # an extra metric failed
        for row, each in zip(_rows(planned_frame(hampered)), hampered, strict=True)
    ]
    collapsed: list[Row] = [
        [*row, number(value)]
        for row, value in zip(
            _rows(study.collapsed_runs), study.collapsed_runs.get(study.primary, ()), strict=True
        )
    ]
    absent_note = "The means and tests leave these out."
    if not study.outcomes:
        absent_note += " A run counts as missing when another model has it on the same dataset."
    return [
        Table(name, f"{title} ({len(rows):,})", [*_COLUMNS, *columns], rows, note, folded=len(rows) > 15)
        for name, title, columns, rows, note in (
            ("missing", "Missing results", ["State", "Cause"], missing, absent_note),
            ("collapsed", "Collapsed runs", [study.primary], collapsed, "The means and tests include these."),
        )
        if rows
    ]
