from typing import Annotated

import typer

from orchestrator.cli.common import Address, Keep, Only, Redo, SweepFile


def run(
    sweep: SweepFile,
    only: Only = "",
    redo: Redo = False,
    keep: Keep = False,
    address: Address = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run one cell in this process, for breakpoint().")
    ] = False,
) -> None:
    """Run what is not done, then report. Run it again to resume, retry or extend."""
    from orchestrator import api

    raise typer.Exit(api.run(sweep, only=only, redo=redo, keep=keep, address=address, debug=debug))
