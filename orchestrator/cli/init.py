from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.schema import schema_text
from orchestrator.contract import BadInput, unknown


def init(
    template: Annotated[
        str, typer.Argument(help="papers, gan, ugi, ablation, own-model, custom or cluster.")
    ],
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path(),
) -> None:
    """Write a sweep to start from. No file is overwritten."""
    from importlib.resources import files

    packages = {point.name: point.value for point in entry_points(group="foldsweep.templates")}
    if (name := template.lower()) not in packages:
        raise unknown("template", template, packages)
    source = files(packages[name]) / name
    if name == "cluster" and not source.is_dir():
        source = (
            Path(__file__).parents[2] / name
        )  # a checkout keeps it at its top; only a wheel has it inside
    contents = {file.name: file.read_bytes() for file in source.iterdir() if file.is_file()}
    if taken := [str(folder / file) for file in sorted(contents) if (folder / file).exists()]:
        raise BadInput(f"{', '.join(taken)} is already there. Move it, or name another folder.")
    if "sweep.yaml" in contents and not (folder / "sweep.schema.json").exists():
        contents["sweep.schema.json"] = schema_text().encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in contents.items():
            (folder / file).write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror}") from None
    sweep = folder / ("sweep.yaml" if "sweep.yaml" in contents else "sweep.py")
    edit, command = ("them", "doctor --quick") if name == "cluster" else (sweep, "plan")
    print(f"Wrote {', '.join(sorted(contents))}.\nNext: edit {edit}, then `foldsweep {command} {sweep}`.")
