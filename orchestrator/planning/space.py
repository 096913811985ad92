"""A grid's `search:` key. Ray Tune's objects are read into it without importing Ray."""

# ruff: noqa: RUF012 (pydantic copies defaults)

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from orchestrator.planning.section import Section

MOST_TRIALS = 1000
_CALL = re.compile(r"(?:tune\.)?(\w+)\((.+)\)", re.DOTALL)


class Space(Section):
    """One of Ray Tune's search spaces, with its arguments."""

    choice: Annotated[list[Any], Field(min_length=1)] | None = None
    uniform: tuple[FiniteFloat, FiniteFloat] | None = None
    quniform: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    loguniform: tuple[FiniteFloat, FiniteFloat] | None = None
    qloguniform: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    randint: tuple[int, int] | None = None
    qrandint: tuple[int, int, int] | None = None
    lograndint: tuple[int, int] | None = None
    qlograndint: tuple[int, int, int] | None = None
    randn: tuple[FiniteFloat, FiniteFloat] | None = None
    qrandn: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None

    @property
    def call(self) -> tuple[str, tuple[Any, ...]]:
        """The function of `ray.tune` that makes it, and its arguments."""
        name, given = next((name, given) for name, given in self if given is not None)
        return name, (given,) if name == "choice" else given

    @model_validator(mode="after")
    def _check(self) -> Space:
        if sum(given is not None for _, given in self) != 1:
            raise ValueError("give exactly one search space, such as {loguniform: [1e-5, 1e-3]}")
        name, arguments = self.call
        if name.endswith("randn") and arguments[1] <= 0:
            raise ValueError(f"{name} needs a standard deviation above 0")
        if name.endswith(("uniform", "randint")) and arguments[0] >= arguments[1]:
            raise ValueError(f"{name} needs its lower bound first, and a larger upper one")
        if "log" in name and arguments[0] <= 0:
            raise ValueError(f"{name} needs bounds above 0")
        if name.startswith("q") and arguments[2] <= 0:
            raise ValueError(f"{name} needs a step above 0")
        return self


def _spelt_out(value: Any) -> Any:
    if isinstance(value, Mapping) and "grid_search" in value:
        raise ValueError("a search draws its values, so use `choice`; `vary:` runs every one of them")
    if isinstance(value, Mapping | Space):
        return value
    if type(value).__module__.startswith("ray.tune."):
        return _from_tune(value)
    if isinstance(value, str) and (call := _CALL.fullmatch(value.strip())):
        try:
            return {call[1]: ast.literal_eval(call[2])}
        except (SyntaxError, ValueError):
            raise ValueError(f"give {call[1]} plain values, with no names: loguniform(1e-5, 1e-3)") from None
    raise ValueError(
        "say how it is drawn, as in {loguniform: [1e-5, 1e-3]} or {choice: [4, 8]}; "
        "a fixed value belongs in `params`"
    )


def _from_tune(domain: Any) -> dict[str, Any]:
    if hasattr(domain, "categories"):
        return {"choice": domain.categories}
    sampler = domain.get_sampler()
    step = [sampler.q] if hasattr(sampler, "q") else []
    sampler = sampler.get_sampler() if step else sampler
    name = {
        "Float._Uniform": "uniform",
        "Float._LogUniform": "loguniform",
        "Float._Normal": "randn",
        "Integer._Uniform": "randint",
        "Integer._LogUniform": "lograndint",
    }.get(type(sampler).__qualname__)
    if name is None:
        raise ValueError("tune.sample_from is not supported: draw the values yourself, for tune.choice")
    bounds = [sampler.mean, sampler.sd] if name == "randn" else [domain.lower, domain.upper]
    return {"q" * len(step) + name: bounds + step}


class Search(Section):
    space: Annotated[
        dict[str, Annotated[Space, BeforeValidator(_spelt_out, json_schema_input_type=Space | str)]],
        Field(min_length=1),
    ]
    """For each parameter, such as `lr: {loguniform: [1e-5, 1e-3]}`."""
    trials: int = Field(12, ge=1, le=MOST_TRIALS)
    """For each model, dataset and fold."""
    grace_period: int | None = Field(None, ge=1)
    """Validation scores that every trial gets to log. Left out: a tenth of `epochs`."""
    reduction_factor: int = Field(3, ge=2)
    """About one trial in this many goes on from each rung."""
    seed: int = Field(0, ge=0)
    """Of the draws."""
    params: dict[str, Any] = {}
    """Fixed for the trials alone, such as fewer `epochs`."""
    mode: Literal["max", "min"] | None = None
    """Whether a higher or a lower primary metric wins. Left out: as in the report."""
    validated: bool = False
    """Your word that your own workload's `val_<primary_metric>` never sees the fold's test data."""
