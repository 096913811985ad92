"""A function of the user's: a model's builder, or a metric."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from orchestrator.contract import BadInput, check_defined, load_object, tidy_reference


def function_reference(name: str) -> str:
    """`module:function` in its plain spelling, once the file is found and seen to define that name."""
    module, _, function = tidy_reference(name).partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), function)):
        raise BadInput(f"'{name}' is not of the form my_file:function, for my_file.py beside the sweep file.")
    if module == "__main__":
        raise BadInput(
            f"'{name}': workers cannot import a running script. Move {function} to a file of its own."
        )
    spec = _find_without_importing(module)
    if spec is None:
        raise BadInput(
            f"'{name}': there is no {module.replace('.', '/')}.py beside the sweep file or installed."
        )
    if spec.origin and spec.origin.endswith(".py"):
        check_defined(Path(spec.origin), function)
    return f"{module}:{function}"


def _find_without_importing(module: str) -> ModuleSpec | None:
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        if spec is not None:
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec


def load_function(reference: str, first: str, second: str) -> Callable[[Any, Any], Any]:
    """`first` and `second` name the arguments that it will be given."""
    function: Callable[[Any, Any], Any] = load_object(function_reference(reference))
    try:
        inspect.signature(function).bind(first, second)
    except TypeError as error:
        raise BadInput(
            f"{reference} must be a function of two arguments, ({first}, {second}): {error}"
        ) from error
    return function
