"""Runs one of the workloads' commands without the orchestrator."""

from types import SimpleNamespace

import typer
from typer.testing import CliRunner


def invoke(command, *arguments, **host):
    """`host` stands in for what the orchestrator offers a command."""
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(
        app, list(map(str, arguments)), obj=SimpleNamespace(**host), catch_exceptions=False
    )
