"""Finds a workload by its name or by `module:name`."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from orchestrator.contract import BadInput, Workload, check_defined, load_object, tidy_reference, unknown
from orchestrator.planning.code import module_file, source_root


@dataclass(frozen=True)
class Declared:
    name: str
    reference: str  # what a worker imports
    workload: Workload  # for a plain function, the base class, which leaves everything open

    @property
    def is_installed(self) -> bool:
        return self.name != self.reference

    def offers(self, method: str) -> bool:
        return getattr(type(self.workload), method) is not getattr(Workload, method)


def installed_workloads() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group="foldsweep.workloads")}


def find_workload(name: str, folder: Path) -> Declared:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    if ":" not in name:
        installed = installed_workloads()
        if name.lower() not in installed:
            raise BadInput(f"{unknown('workload', name, installed)} Your own is written `module:function`.")
        return Declared(name.lower(), installed[name.lower()], load_object(installed[name.lower()]))
    name = tidy_reference(name)
    if check_reference(name, folder):
        return Declared(name, name, Workload())  # not imported, since it may load torch
    try:
        found = load_object(name)
    except Exception as error:
        raise BadInput(f"cannot load {name}: {type(error).__name__}: {error}") from None
    found = found() if isinstance(found, type) else found
    if not (isinstance(found, Workload) or callable(found)):
        raise BadInput(f"{name} is neither a function nor a Workload")
    return Declared(name, name, found if isinstance(found, Workload) else Workload())


def check_reference(reference: str, folder: Path) -> bool:
    """Raise if the user's file lacks the name. True if the name is surely a function."""
    module, _, name = reference.partition(":")
    root = source_root(folder, module)
    file = module_file(root, module) if root else None
    return file is not None and check_defined(file, name)
