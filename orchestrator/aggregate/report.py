"""Writes a report folder from a sweep's cells or from a CSV of results."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from orchestrator.aggregate.document import Section
from orchestrator.aggregate.output.folder import write_files
from orchestrator.aggregate.output.page import Page
from orchestrator.aggregate.output.terminal import terminal_table
from orchestrator.aggregate.output.text import frame_csv, one_line
from orchestrator.aggregate.reading.runs import read_results
from orchestrator.aggregate.results import metric_names, planned_frame, results_frame
from orchestrator.aggregate.sections.chapter import chapter
from orchestrator.aggregate.sections.machines import attempts_frame, machine_blocks, tries_of
from orchestrator.aggregate.sections.methods import STATISTICS
from orchestrator.aggregate.stats.families import anova_frame
from orchestrator.aggregate.stats.retention import grr_frame
from orchestrator.aggregate.stats.tradeoffs import pet_frame
from orchestrator.aggregate.study import Study
from orchestrator.aggregate.wording import count, sentences
from orchestrator.contract import BadInput, Outcome, Workload, match_name


def write_report(name: str, outcomes: Sequence[Outcome], workloads: Mapping[str, Workload], out: Path) -> str:
    """Reports on cells in any state. Gives the short table for the terminal."""
    runs = results_frame(outcomes)
    return _write(name, runs, studies(runs, planned_frame(outcomes), workloads, outcomes), out)


def write_csv_report(
    path: Path, workloads: Mapping[str, Workload], out: Path, primary_metric: str = ""
) -> str:
    """Reports on a CSV with a row per run. Rows that name one of `workloads` get its sections."""
    results = read_results(path, workloads)
    primary = primary_metric and match_name("metric", primary_metric, metric_names(results.runs))
    if (out / "results.csv").exists() and path.samefile(out / "results.csv"):
        raise BadInput(
            f"the report would replace {path}, which it is made from. Choose another folder with --out."
        )
    found = studies(results.runs, results.planned, workloads, primary=primary)
    return _write(path.stem, results.runs, found, out, results.remark)


def studies(
    runs: pd.DataFrame,
    planned: pd.DataFrame,
    workloads: Mapping[str, Workload],
    outcomes: Sequence[Outcome] = (),
    primary: str = "",
) -> list[Study]:
    """One per workload."""
    return [
        Study(
            name,
            workloads.get(name) or Workload(),
            runs[runs["workload"] == name],
            planned[planned["workload"] == name],
            [outcome for outcome in outcomes if outcome.cell.workload == name],
            primary,
        )
        for name in list(planned["workload"].unique()) or [""]
    ]


def _write(name: str, runs: pd.DataFrame, found: Sequence[Study], out: Path, remark: str = "") -> str:
    page, chapters = Page(), [chapter(study) for study in found]
    tries = [attempt for study in found for attempt in tries_of(study)]
    frames = {
        "results.csv": [runs],
        "summary.csv": [study.summary for study in found],
        "grr.csv": [grr_frame(study) for study in found],
        "pet.csv": [pet_frame(study) for study in found],
        "anova.csv": [anova_frame(study) for study in found],
        **({"attempts.csv": [attempts_frame(tries)]} if tries else {}),
    }
    page.files |= {file: frame_csv(*parts).encode() for file, parts in frames.items()}
    page.problems += [each.problem for each in chapters if each.problem]
    views = [
        {
            "name": each.name,
            "answer": page.section(each.name, each.answer),
            "sections": [page.section(each.name, section) for section in each.sections],
        }
        for each in chapters
    ]
    closing = [page.section(each.name, Section(each.name or "Design", each.methods)) for each in chapters]
    closing.append(page.section("", Section("Statistics", [STATISTICS])))
    closing.append(page.section("", Section("Hardware and software", machine_blocks(tries))))
    subtitle = sentences(
        f"{len(runs):,} of {count(sum(len(study.planned) for study in found), 'run')} done.",
        f"Written by foldsweep {version('foldsweep')} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC.",
        remark,
    )
    filled = [file for file, parts in frames.items() if any(map(len, parts))]
    page.finish(filled, name=name, subtitle=subtitle, chapters=views, closing=closing)
    write_files(out, page.files)
    texts = [
        terminal_table(study) + "".join(f"\n  {one_line(line)}" for line in _verdict(study, each.answer))
        for study, each in zip(found, chapters, strict=True)
    ]
    return "\n\n".join([*texts, *map(one_line, filter(None, [remark, *page.problems]))])


def _verdict(study: Study, answer: Section) -> list[str]:
    """The answer's title and first sentence, where there is a contest."""
    if len(study.entries) < 2 or not study.metrics:
        return []
    detail = str(answer.blocks[0]).partition(". ")[0].removesuffix(".")
    return [answer.title, *[f"{detail}."] * bool(detail)]
