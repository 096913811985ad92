"""`foldsweep predict`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.aggregate.wording import count
from orchestrator.contract import BadInput, Host
from workloads.commands.progress import progress_bar
from workloads.evaluation.members import choose_members


def predict(
    ctx: typer.Context,
    sweep: Annotated[Path, typer.Argument(help="The sweep file.")],
    images: Annotated[str, typer.Argument(help="A picture, or a folder of them with its subfolders.")],
    out: Annotated[Path, typer.Option(help="The folder for masks/ and overlays/.")],
    cell: Annotated[
        str, typer.Option(help="A cell's id or name, or model=unet,dataset=busi for all its folds and seeds.")
    ] = "",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier prediction in --out.")
    ] = False,
) -> None:
    """Write masks and overlays for new pictures, from one trained cell or an ensemble."""
    host: Host = ctx.obj
    source, out = host.files().locate(images), out.expanduser()
    members = choose_members(host.outcomes(sweep, cell))

    from workloads.evaluation.destination import Destination, find_pictures
    from workloads.evaluation.ensemble import Ensemble
    from workloads.evaluation.prediction import predict_pictures

    pictures = find_pictures(source, out)
    ensemble = Ensemble(members, device.lower())
    destination = Destination(out, ensemble.card)
    destination.open(pictures, ensemble.cells, overwrite)
    with progress_bar("Predicting", len(pictures)) as show:
        unreadable = predict_pictures(ensemble, pictures, destination, show)

    first, done = members[0].cell, len(pictures) - len(unreadable)
    by = (
        first.name
        if len(members) == 1
        else f"the mean of {len(members)} cells of {first.model} on {first.dataset}"
    )
    typer.echo(f"Predicted {count(done, 'picture')} with {by} ({ensemble.device}) into {out}")
    if unreadable:
        raise BadInput("\n  ".join([f"{len(unreadable)} of {len(pictures)} could not be read:", *unreadable]))
