"""foldsweep: grids of (model, dataset, fold, seed) trainings that resume, and end in tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orchestrator.contract import Cell, Run, Workload

if TYPE_CHECKING:
    from orchestrator.api import results, run
    from orchestrator.cli.launch import launch
    from orchestrator.planning.sweep import Grid, Sweep

__all__ = ["Cell", "Grid", "Run", "Sweep", "Workload", "launch", "results", "run"]

_ON_DEMAND = {
    "Grid": "planning.sweep",
    "Sweep": "planning.sweep",
    "launch": "cli.launch",
    "results": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    # A worker that only trains must not need the planner's libraries.
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
    return getattr(import_module(f"orchestrator.{_ON_DEMAND[name]}"), name)
