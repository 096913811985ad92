"""Finds the user's own source files without running them, to hash them and to ship them."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from orchestrator.contract import fingerprint, parse_source

FORK_SAFE = {"monai", "numpy", "pandas", "PIL", "scipy", "skimage", "sklearn", "timm", "torch", "torchvision"}


def module_file(folder: Path, module: str) -> Path | None:
    base = folder.joinpath(*module.split("."))
    return next((path for path in (base / "__init__.py", Path(f"{base}.py")) if path.is_file()), None)


def source_root(folder: Path, module: str) -> Path | None:
    """The folder from which `module` is imported, if it is the user's own and not an installed package."""
    if module_file(folder, module):
        return folder
    top = module.partition(".")[0]
    spec = find_spec(top) if top.isidentifier() and top not in sys.stdlib_module_names else None
    if spec is None or spec.origin is None or {"site-packages", "dist-packages"} & {*Path(spec.origin).parts}:
        return None
    return Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]


def own_sources(folder: Path, references: Iterable[str]) -> dict[str, Path]:
    """The files that `module:name` references need: their modules, and what those import beside them."""
    found: dict[str, Path] = {}
    modules = (reference.partition(":")[0] for reference in references if ":" in reference)
    waiting = [(root, module) for module in modules if (root := source_root(folder, module))]
    while waiting:
        root, module = waiting.pop()
        if package := module.rpartition(".")[0]:
            waiting.append((root, package))
        file = module_file(root, module)
        if file and (name := file.relative_to(root).as_posix()) not in found:
            found[name] = file
            waiting += [(root, imported) for imported in _imports(file, name.split("/")[:-1])]
    return dict(sorted(found.items()))


def slow_imports(files: Collection[Path]) -> list[str]:
    """What these files import from libraries that can be loaded once, before each cell is forked."""
    names = {
        name: None for file in files for name in _imports(file, []) if name.partition(".")[0] in FORK_SAFE
    }
    optimises = any(b"optim" in file.read_bytes() for file in files)
    return [*names, "torch._dynamo"] if optimises else [*names]  # making an optimiser imports it


def package_sources(reference: str) -> dict[str, Path]:
    """Every source file of the installed package that `reference` is in."""
    spec = find_spec(reference.partition(":")[0].partition(".")[0])
    if spec is None or spec.origin is None:
        return {}
    if not spec.submodule_search_locations:
        return {spec.name: Path(spec.origin)}
    root = Path(spec.origin).parent
    return {path.relative_to(root).as_posix(): path for path in root.rglob("*.py")}


def source_hash(files: Mapping[str, Path]) -> str:
    """Line endings do not count, since git changes them between machines."""
    contents = {name: path.read_bytes().replace(b"\r\n", b"\n") for name, path in files.items()}
    return fingerprint({name: sha256(content).hexdigest() for name, content in contents.items()})


def _imports(file: Path, package: list[str]) -> Iterator[str]:
    for node in ast.walk(parse_source(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            parts = [*start, *filter(None, [node.module])]
            yield from (".".join([*parts, alias.name]) for alias in node.names)
