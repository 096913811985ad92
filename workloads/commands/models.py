"""`foldsweep models`."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from workloads.architectures import UGI_MODELS, Architecture
from workloads.gan.catalogue import DENSE, GENERATORS, Listing
from workloads.weights import DENSENET121, Checkpoint

FOOTER = (
    "Counts: gan at 256 px; ugi at 224 px with 9 classes.\n"
    "Both also take my_file:build, and smp:<architecture>/<timm encoder> such as smp:unet/resnet34."
)


def models(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List the built-in models, with their sizes and pretrained weights."""
    rows = [_row("gan", name, model, [DENSENET121] * (name == DENSE)) for name, model in GENERATORS.items()]
    rows += [_row("ugi", name, model, model.pretrained) for name, model in UGI_MODELS.items()]
    if as_json:
        typer.echo(json.dumps({"models": rows}, indent=2))
        return
    line = "{:9} {:17} {:12} {:>9} {:>7}  {}"
    typer.echo(line.format("workload", "name", "family", "params M", "GFLOPs", "pretrained weights"))
    for row in rows:
        counts = f"{row['parameters'] / 1e6:.2f}", f"{row['gflops']:.2f}"
        weights = " + ".join(checkpoint["name"] for checkpoint in row["pretrained"]) or "-"
        typer.echo(line.format(row["workload"], row["name"], row["family"], *counts, weights))
    typer.echo(f"\n{FOOTER}")


def _row(
    workload: str, name: str, model: Architecture | Listing, weights: Sequence[Checkpoint]
) -> dict[str, Any]:
    return {
        "workload": workload,
        "name": name,
        "family": model.family,
        "parameters": model.parameters,
        "gflops": model.gflops,
        "pretrained": [
            {"name": each.name, "licence": each.licence, "source": each.source} for each in weights
        ],
    }
