"""Writes a copy of the sweep file with the winners as overrides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from textwrap import fill
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from orchestrator.contract import BadInput, fingerprint
from orchestrator.planning.params import plain_data
from orchestrator.planning.places import safe_name
from orchestrator.planning.sweep import Sweep

SEAL = "# Written by `foldsweep search`, which replaces this file only while it is unedited: "
Winners = Mapping[int, Sequence[tuple[dict[str, Any], str]]]  # by grid: each override, and a remark on it


def tuned_path(sweep: Sweep, out: Path | None) -> Path:
    """Raises BadInput unless the winners may be written there."""
    stem = sweep.file.stem if sweep.file else safe_name(sweep.name)
    path = (
        out.expanduser()
        if out
        else (sweep.file.parent if sweep.file else sweep.folder) / f"{stem}.tuned.yaml"
    )
    if path.absolute().parent.resolve() != sweep.folder:
        raise BadInput(
            f"--out must be in {sweep.folder}, since the sweep's paths are relative to that folder"
        )
    if sweep.file and path.exists() and path.samefile(sweep.file):
        raise BadInput(f"--out names the sweep file itself. Give another name, such as {stem}.tuned.yaml.")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise BadInput(f"--out must end in .yaml, unlike {path}")
    if path.exists() and not (path.is_file() and _is_unedited(path.read_text("utf-8", "replace"))):
        raise BadInput(
            f"{path} has content that no search wrote. Remove it, or give another name with --out."
        )
    return path


def write_tuned(sweep: Sweep, winners: Winners, remarks: Sequence[str], path: Path) -> None:
    text = _edited(_dump(sweep.document), sweep, winners) if sweep.document else ""
    plain = _edited(_dump(_described(sweep)), sweep, winners)
    # Where grids share parts through anchors, an edit to one can reach another.
    if not text or _meaning(text) != _meaning(plain):
        text = plain
    text += "".join(f"{fill(line, 110, initial_indent='# ', subsequent_indent='# ')}\n" for line in remarks)
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(f"{text}{SEAL}{fingerprint(text)}\n", "utf-8")
    draft.replace(path)


def _is_unedited(text: str) -> bool:
    body, _, seal = text.rpartition(SEAL)
    return seal.strip() == fingerprint(body)


def _edited(text: str, sweep: Sweep, winners: Winners) -> str:
    document = _yaml().load(text)
    # Under the old name, running it would replace that sweep's plan and report.
    document[_key(document, "name")] = f"{sweep.name[:194]}-tuned"
    grids = document[_key(document, "grids")]
    for index, won in winners.items():
        grid = grids[index] if isinstance(grids, list) else grids
        key = _key(grid, "overrides")
        overrides = grid.get(key) or CommentedSeq()
        overrides.fa.set_block_style()
        for override, remark in won:
            overrides.append(line := CommentedMap(override))
            line.fa.set_flow_style()
            overrides.yaml_add_eol_comment(remark, len(overrides) - 1, column=0)
        grid[key] = overrides
    return _dump(document)


def _key(section: Mapping[Any, Any], name: str) -> Any:
    return next((key for key in section if str(key).lower() == name), name)


def _described(sweep: Sweep) -> Any:
    return plain_data(sweep.model_dump(exclude_defaults=True))


def _meaning(text: str) -> Any:
    return _described(Sweep.model_validate(YAML(typ="safe", pure=True).load(text)))


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(document: Any) -> str:
    _yaml().dump(document, text := StringIO())
    return text.getvalue()
