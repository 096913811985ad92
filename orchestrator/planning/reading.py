"""Reads a sweep from a file, and says where in the file a mistake is."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orchestrator.contract import BadInput
from orchestrator.planning.section import KeyProblem, explain
from orchestrator.planning.sweep import Sweep

Location = Sequence[Any]
MOST_BYTES = 2**20
MOST_VALUES = 10**6  # aliases can make a small file huge


def read_sweep(source: Sweep | Path | str) -> Sweep:
    if isinstance(source, Sweep):
        return source
    file = Path(source).expanduser()
    if not file.is_file():
        raise BadInput(f"there is no sweep file at {file}. `foldsweep init` writes one to start from.")
    if file.stat().st_size > MOST_BYTES:
        raise BadInput(f"{file} is larger than the {MOST_BYTES // 2**20} MB that a sweep file may be")
    try:
        return _from_python(file) if file.suffix.lower() == ".py" else _from_yaml(file)
    except ValidationError as error:
        raise BadInput(_explain(error, file, None)) from None


@contextmanager
def located(sweep: Sweep, *location: Any) -> Iterator[None]:
    """Put the place in the sweep before the message of any BadInput raised within."""
    try:
        yield
    except _Located:
        raise
    except BadInput as error:
        raise _Located(f"{_place(sweep.file, sweep.document, location)}: {error}") from None


class _Located(BadInput):
    pass


def _from_yaml(file: Path) -> Sweep:
    try:
        document = YAML().load(file)
    except YAMLError as error:
        problem = str(error).partition("\nTo suppress this check")[0].strip()
        raise BadInput(f"{file} is not valid YAML: {problem}") from None
    if not isinstance(document, Mapping):
        raise BadInput(f"{file} should hold keys such as `name:` and `grids:`")
    try:
        return Sweep.model_validate(_plain(document, iter(range(MOST_VALUES)))).read_from(file, document)
    except ValidationError as error:
        raise BadInput(_explain(error, file, document)) from None
    except RecursionError:
        raise BadInput(f"{file} contains itself, or is nested too deeply") from None


def _from_python(file: Path) -> Sweep:
    sys.path.insert(0, str(file.resolve().parent))
    spec = spec_from_file_location(file.stem, file.resolve())
    assert spec and spec.loader
    sys.modules[file.stem] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (BadInput, ValidationError):
        raise
    except Exception as error:
        raise BadInput(f"{file} could not be loaded: {type(error).__name__}: {error}") from None
    sweeps = {id(value): value for value in vars(module).values() if isinstance(value, Sweep)}
    if len(sweeps) != 1:
        raise BadInput(f"{file} should define one Sweep at its top level, but defines {len(sweeps)}")
    return sweeps.popitem()[1].read_from(file)


def _plain(node: Any, budget: Iterator[int]) -> Any:
    """Without the parser's own types, which remember how each value was spelt."""
    if next(budget, None) is None:
        raise BadInput(f"a sweep file may hold at most {MOST_VALUES:,} values")
    if isinstance(node, Mapping):
        return {str(key): _plain(value, budget) for key, value in node.items()}
    if isinstance(node, list):
        return [_plain(value, budget) for value in node]
    if node is None or isinstance(node, bool):
        return node
    if type(node).__name__ == "ScalarBoolean":  # an anchored true or false, which is an int
        return bool(node)
    return next((kind(node) for kind in (int, float) if isinstance(node, kind)), str(node))


def _explain(error: ValidationError, file: Path, document: Any) -> str:
    lines = []
    for problem in error.errors():
        cause = problem.get("ctx", {}).get("error")
        location = (*problem["loc"], cause.key) if isinstance(cause, KeyProblem) else problem["loc"]
        lines.append(f"{_place(file, document, location)}: {explain(problem)}")
    return "\n".join(lines)


def _place(file: Path | None, document: Any, location: Location) -> str:
    """Such as `sweep.yaml:12: grids[0].models`, with the line of the deepest part that the file has."""
    line, node = None, document
    for step in location:
        if isinstance(node, Mapping):
            step = next((key for key in node if str(key).lower() == str(step).lower()), step)
        if step not in (getattr(getattr(node, "lc", None), "data", None) or ()):
            break
        line, node = node.lc.data[step][0] + 1, node[step]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")
    return ": ".join(filter(None, [f"{file}:{line}" if line else str(file or ""), path]))
