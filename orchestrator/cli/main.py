"""Puts the subcommands together. Nothing heavy is imported until one of them runs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.metadata import entry_points, version
from io import TextIOWrapper
from typing import Annotated

import typer

from orchestrator.cli import (
    clean,
    doctor,
    init,
    logs,
    plan,
    push,
    report,
    run,
    schema,
    search,
    status,
    stop,
    ui,
)
from orchestrator.cli.host import CommandHost
from orchestrator.cloud.idle import head_in_use
from orchestrator.contract import NO_TRACEBACK

COMMANDS = (
    init.init,
    plan.plan,
    doctor.doctor,
    push.push,
    run.run,
    status.status,
    logs.logs,
    stop.stop,
    ui.ui,
    report.report,
    search.search,
    clean.clean,
    schema.schema,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"foldsweep {version('foldsweep')}")
        raise typer.Exit


def _root(
    ctx: typer.Context,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Runs grids of (model, dataset, fold, seed) trainings, resumes what fails, and ends in tables.

    Start with `foldsweep demo`, or with `foldsweep init` and then `foldsweep run sweep.yaml`.
    """
    ctx.obj = CommandHost()


def make_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in COMMANDS:
        app.command()(command)
    for point in entry_points(group="foldsweep.commands"):
        app.command(point.name)(point.load())
    return app


def carry_out(command: Callable[[], object]) -> None:
    try:
        command()
    except NO_TRACEBACK as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # tables have ±, which not every terminal has

    def command() -> None:
        with head_in_use():
            make_app()(arguments, prog_name="foldsweep")

    carry_out(command)
