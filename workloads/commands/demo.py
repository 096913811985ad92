"""`foldsweep demo`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.contract import BadInput

PICTURES = "generated-pictures"
DATASETS = {"blobs": 1, "two-colour-blobs": 2}  # and their classes
IMAGES, SIZE = 48, 64
SWEEP = f"""\
# foldsweep's demo. Its pictures are generated, so its scores say nothing about real data or the models.
# Edit it and run `foldsweep run sweep.yaml`: only what is new will be trained.
name: demo
store: runs
datasets:
  blobs: {PICTURES}/blobs
  two-colour-blobs: {PICTURES}/two-colour-blobs
grids:
  - workload: gan
    models: [dense121gan, unet]
    datasets: [blobs]
    folds: 2
    params: {{epochs: 4, image_size: {SIZE}, batch_size: 4, lr: 0.001, weights: none}}
  - workload: ugi
    models: [resnet-unet, segformer]
    datasets: [two-colour-blobs]
    seeds: 2
    params: {{epochs: 5, image_size: {SIZE}, batch_size: 4, lr: 0.0005, weights: none}}
"""


def demo(
    ctx: typer.Context,
    folder: Annotated[
        Path, typer.Argument(help="Where the pictures, the sweep file and the results go.")
    ] = Path("foldsweep-demo"),
) -> None:
    """Run a small complete sweep on generated pictures. Nothing is downloaded."""
    sweep, pictures, unfinished = folder / "sweep.yaml", folder / PICTURES, folder / f".{PICTURES}"
    if sweep.exists() and not pictures.exists() and PICTURES.encode() not in sweep.read_bytes():
        raise BadInput(f"{sweep} is not the demo's; give the demo a folder of its own")
    try:
        if not pictures.exists():
            from workloads.data.generated import write_pairs

            shutil.rmtree(unfinished, ignore_errors=True)
            for seed, (name, classes) in enumerate(DATASETS.items()):
                write_pairs(unfinished / name, IMAGES, SIZE, classes, seed)
            unfinished.rename(pictures)
        if not sweep.exists():
            sweep.write_text(SWEEP)
    except OSError as error:
        raise BadInput(f"cannot write the demo into {folder}: {error.strerror}") from None
    typer.echo(f"Running {sweep}. Its pictures are generated, not real: they are in {pictures}.")
    raise typer.Exit(ctx.obj.run(sweep))
