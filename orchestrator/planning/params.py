"""Checks a cell's parameters against its workload's types, and picks those that name the cell."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from orchestrator.contract import BadInput, Model, Workload, match_name
from orchestrator.planning.section import explain


def parameter_name(workload: Workload, name: str) -> str:
    if workload.params is None:
        return name
    return match_name("parameter", name, [field.name for field in dataclasses.fields(workload.params)])


def resolve_params(workload: Workload, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter, as plain JSON data."""
    merged = {**model.defaults, **given}
    if workload.params is None:
        return dict(plain_data(merged))
    adapter = _adapter(workload.params)
    try:
        return dict(adapter.dump_python(adapter.validate_python(merged), mode="json"))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(": ".join([*map(str, problem["loc"][:1]), explain(problem)])) from None


def naming_params(workload: Workload, model: Model, params: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from their defaults, so that a new parameter renames no cell."""
    defaults = {**(_defaults(workload.params) if workload.params else {}), **model.defaults}
    return {name: value for name, value in params.items() if name not in defaults or defaults[name] != value}


def describe(params: Mapping[str, Any]) -> str:
    """Such as `lr=0.001,precision=bf16`."""
    return ",".join(f"{name}={spell(value)}" for name, value in sorted(params.items()))


def spell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True)


def plain_data(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_as_json))


def _as_json(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise BadInput(f"{value!r:.60} cannot be a parameter: give numbers, text, or lists and dicts of these")


@cache
def _adapter(params: type) -> TypeAdapter[Any]:
    return TypeAdapter(params)


@cache
def _defaults(params: type) -> dict[str, Any]:
    defaults = {}
    for field in dataclasses.fields(params):
        value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if value is not dataclasses.MISSING:
            defaults[field.name] = _adapter(object).dump_python(value, mode="json")
    return defaults
