from typing import Annotated

import typer

from orchestrator.aggregate.wording import aligned
from orchestrator.cli.common import SweepFile


def clean(
    sweep: SweepFile,
    outdated: Annotated[
        bool,
        typer.Option(
            "--outdated", help="Also delete the cells, results included, that no sweep in the store lists."
        ),
    ] = False,
    inputs: Annotated[
        bool,
        typer.Option("--inputs", help="Also delete prepared data and weights, which `run` can make again."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Free space in the store. Unless asked, it deletes no result and nothing that a cell could resume from."""
    from orchestrator.planning.reading import read_sweep
    from orchestrator.scheduling.cleaning import clean_store

    freed = clean_store(read_sweep(sweep), outdated=outdated, inputs=inputs, dry_run=dry_run)
    for line in aligned([[f"{size / 1e6:,.1f} MB", what] for what, size in freed.items()]):
        print(line)
    print(f"{'Would free' if dry_run else 'Freed'} {sum(freed.values()) / 1e6:,.1f} MB.")
