"""`foldsweep data`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from orchestrator.contract import BadInput, DatasetSpec, Files
from workloads.commands.progress import progress_bar


def data(
    ctx: typer.Context,
    path: Annotated[
        str,
        typer.Argument(
            help="A folder, an archive or a CSV manifest; or a built-in name, to learn where to get it."
        ),
    ],
    layout: Annotated[
        str | None,
        typer.Option(
            help="A layout or a built-in dataset's name. Left out: the one that the folder plainly has."
        ),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option("--option", "-o", help="An option as in the sweep file, such as groups=folder."),
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(min=1, max=4096, help="The training size. Left out: 256 for gan, 224 for ugi."),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Where to save the contact sheet. Left out: in the cache.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with an entry per image.")] = False,
) -> None:
    """Show what a dataset holds, and what is wrong with it."""

    from workloads.data.describe import describe
    from workloads.data.inputs import identify
    from workloads.data.summary import summarise

    files: Files = ctx.obj.files()
    spec = _spec(path, layout, dict(map(_parse_option, option or [])), files)
    if sheet and spec.path and sheet.resolve().is_relative_to(spec.path.resolve()):
        raise BadInput(f"--sheet {sheet} is inside the dataset, where nothing is written")
    dataset = identify(spec, files)
    with progress_bar("Reading", dataset.size) as show:
        summary = summarise(
            dataset,
            {"gan": size or 256, "ugi": size or 224},
            sheet or files.cache / "contact-sheets" / f"{dataset.content}.jpg",
            lambda done, _: show(done),
        )
    text = json.dumps(summary, indent=1) if as_json else describe(summary)
    typer.echo(text.encode(errors="backslashreplace").decode())


def _spec(place: str, layout: str | None, options: dict[str, Any], files: Files) -> DatasetSpec:
    from workloads.data.catalog import BUILT_IN, built_in_name

    name = built_in_name(layout or "")
    if layout and not name:
        options = {**options, "layout": layout}
    try:
        path = files.locate(place)
    except BadInput as error:
        if missing := name or built_in_name(Path(place).name):
            raise BadInput(f"{error}. {BUILT_IN[missing].where_to_get()}") from None
        raise
    # A folder that merely bears a built-in name is still read by what it holds.
    return DatasetSpec(name or f"{path.name}{'/' if built_in_name(path.name) else ''}", path, options)


def _parse_option(text: str) -> tuple[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    key, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"--option takes KEY=VALUE, not '{text}'")
    try:
        return key, YAML(typ="safe").load(value)
    except YAMLError:
        raise BadInput(
            f"--option {key}: '{value}' is not valid YAML; put patterns in single quotes"
        ) from None
