"""Draws the trials' parameters with Ray Tune."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from orchestrator.contract import BadInput, fingerprint
from orchestrator.planning.space import Space

DIGITS = 6  # kept of a drawn number, so that a last bit that differs between machines renames no cell
TRIES_PER_TRIAL = 20


def draw(spaces: Mapping[str, Space], trials: int, seed: int) -> list[dict[str, Any]]:
    """All different, and so fewer than `trials` if the space is that small. More trials only add draws."""
    import numpy as np
    from ray import tune

    def value(name: str, number: int) -> Any:
        function, arguments = spaces[name].call
        # A generator for each value, so that none depends on the order of the parameters.
        generator = np.random.default_rng([seed, number, int(fingerprint(name), 16)])
        try:
            domain = getattr(tune, function)(*arguments)
            drawn = domain.sample(random_state=generator)
        except (ValueError, OverflowError) as error:
            raise BadInput(f"{name}: {error}") from None
        if function == "choice" or not isinstance(drawn, float):
            return drawn.tolist() if hasattr(drawn, "tolist") else drawn
        rounded = float(f"{drawn:.{DIGITS}g}")
        return rounded if domain.is_valid(rounded) else drawn

    distinct: dict[str, dict[str, Any]] = {}
    for number in range(TRIES_PER_TRIAL * trials):
        values = {name: value(name, number) for name in spaces}
        distinct.setdefault(repr(values), values)
        if len(distinct) == trials:
            break
    return list(distinct.values())
