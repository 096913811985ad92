"""The command line of a script that defines a sweep, for `ray submit` and `ray job submit`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import Keep, Only, Redo
from orchestrator.cli.main import carry_out
from orchestrator.planning.sweep import Sweep


def launch(sweep: Sweep) -> None:
    """Run the sweep on the cluster that this machine is part of, with the script's options. Does not return."""
    if sweep.file is None and Path(sys.argv[0]).is_file():
        sweep.read_from(
            Path(os.path.relpath(sys.argv[0]))
        )  # so that the commands it suggests work on a laptop

    def script(
        only: Only = "",
        redo: Redo = False,
        keep: Keep = False,
        address: Annotated[str, typer.Option(help="The Ray cluster: auto, or host:port.")] = "auto",
        doctor: Annotated[bool, typer.Option("--doctor", help="Do what `foldsweep doctor` does.")] = False,
        keep_head: Annotated[
            bool, typer.Option("--keep-head", help="Leave an AWS head up until it has been idle a while.")
        ] = False,
    ) -> None:
        """Run what is not done, then report. Submit it again to attach, resume, retry or extend."""
        from orchestrator.cloud import submission

        if doctor:
            raise typer.Exit(submission.examine_on_head(sweep, only, address))
        raise typer.Exit(submission.submit(sweep, submission.Request(only, redo, keep, address, keep_head)))

    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(script)
    carry_out(app)
