"""The user's own code, named as `module:name`. It is checked by reading it, since importing may load torch."""

import ast
import symtable
from importlib import import_module
from pathlib import Path
from typing import Any

from orchestrator.contract.errors import BadInput, unknown


def load_object(reference: str) -> Any:
    """Import `module:name`. The folder of the sweep file is on the path, on workers too."""
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


def tidy_reference(reference: str) -> str:
    """`models/mine.py:build` means `models.mine:build`."""
    module, _, name = (part.strip() for part in reference.partition(":"))
    return f"{module.removeprefix('./').removesuffix('.py').replace('/', '.')}:{name}"


def parse_source(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise BadInput(f"{file}, line {error.lineno}: {error.msg}") from None


def check_defined(file: Path, name: str) -> bool:
    """Raises BadInput if the file lacks the name. True if the name is surely a function."""
    tree = parse_source(file)
    try:
        symbols = symtable.symtable(ast.unparse(tree), file.name, "exec").get_symbols()
    except SyntaxError as error:  # one of scope, which parsing lets pass
        raise BadInput(f"{file}: {error.msg}") from None
    defined = {each.get_name() for each in symbols if each.is_local() or each.is_declared_global()}
    starred = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    if not (starred or defined & {name, "__getattr__"}):
        offered = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        raise unknown(f"function in {file.name}:", name, offered)
    return any(isinstance(node, ast.FunctionDef) and node.name == name for node in tree.body)
