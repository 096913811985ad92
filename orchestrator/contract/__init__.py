"""What a workload sees of foldsweep. Loads with the standard library alone."""

from orchestrator.contract.cell import Cell, Kind, Metrics, Run, State
from orchestrator.contract.errors import (
    NO_TRACEBACK,
    BadInput,
    StoreError,
    Unavailable,
    exhausted_memory,
    match_name,
    unknown,
)
from orchestrator.contract.hashing import fingerprint
from orchestrator.contract.outcome import Attempt, Host, Outcome, Point, Stored
from orchestrator.contract.references import check_defined, load_object, parse_source, tidy_reference
from orchestrator.contract.workload import Builder, Cost, Dataset, DatasetSpec, Files, Input, Model, Workload

__all__ = [
    "NO_TRACEBACK",
    "Attempt",
    "BadInput",
    "Builder",
    "Cell",
    "Cost",
    "Dataset",
    "DatasetSpec",
    "Files",
    "Host",
    "Input",
    "Kind",
    "Metrics",
    "Model",
    "Outcome",
    "Point",
    "Run",
    "State",
    "StoreError",
    "Stored",
    "Unavailable",
    "Workload",
    "check_defined",
    "exhausted_memory",
    "fingerprint",
    "load_object",
    "match_name",
    "parse_source",
    "tidy_reference",
    "unknown",
]
