"""What every part of a sweep file has in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import ErrorDetails

from orchestrator.contract import unknown


class Section(BaseModel):
    """Keys may be in any letter case, and one left empty keeps its default."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        tidy = {}
        for key, value in given.items():
            name = str(key).lower().replace("-", "_")
            if name in tidy:
                raise KeyProblem(key, f"'{name}' is given twice")
            if name not in cls.model_fields and cls.model_config["extra"] == "forbid":
                raise KeyProblem(key, str(unknown("key", key, cls.model_fields)))
            tidy[name] = value
        return {name: value for name, value in tidy.items() if value is not None}


class KeyProblem(ValueError):
    def __init__(self, key: object, message: str) -> None:
        super().__init__(message)
        self.key = key


def explain(problem: ErrorDetails) -> str:
    """One of pydantic's complaints, with the value at fault; or else the words of our own check."""
    if cause := problem.get("ctx", {}).get("error"):
        return str(cause)
    return problem["msg"] + ("" if problem["type"] == "missing" else f" (got {problem['input']!r:.60})")
