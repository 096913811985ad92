from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import Address, Keep, Only, Redo, SweepFile


def search(
    sweep: SweepFile,
    out: Annotated[
        Path | None, typer.Option(help="The sweep file to write. Left out: NAME.tuned.yaml beside SWEEP.")
    ] = None,
    only: Only = "",
    redo: Redo = False,
    keep: Keep = False,
    address: Address = None,
) -> None:
    """Pick parameters for each model, dataset and fold on validation data, and write a sweep file with them."""
    from orchestrator import api

    raise typer.Exit(api.search(sweep, out=out, only=only, redo=redo, keep=keep, address=address))
