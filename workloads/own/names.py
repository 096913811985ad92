"""Checks the name of a user's model by reading source files, since importing them would load torch."""

from __future__ import annotations

import ast
import re
import symtable
from difflib import get_close_matches
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec
from pathlib import Path

from orchestrator.contract import BadInput, unknown
from workloads.weights.checkpoints import Checkpoint, from_timm

SMP_DECODERS = (
    *("unet", "unetplusplus", "manet", "linknet", "fpn", "pspnet"),
    *("deeplabv3", "deeplabv3plus", "pan", "upernet", "segformer", "dpt"),
)
# timm's tags for weights that saw more than ImageNet-1K, directly or through a teacher.
MORE_DATA = re.compile(r"ft_|in\d\dk|ssl|swsl|jft|dist|ssld")


def is_smp(name: str) -> bool:
    return name.lower().startswith("smp:")


def smp_parts(name: str) -> tuple[str, str, Checkpoint]:
    """The decoder and encoder of `smp:<decoder>/<encoder>`, and the encoder's checkpoint."""
    decoder, _, encoder = (part.strip() for part in name.lower().removeprefix("smp:").partition("/"))
    decoder, encoder = decoder.replace("+", "plus"), encoder.removeprefix("tu-")
    if not encoder:
        raise BadInput(
            f"'{name}' names no encoder. Write smp:<architecture>/<timm encoder>: smp:unet/resnet34."
        )
    if decoder not in SMP_DECODERS:
        raise unknown("segmentation_models_pytorch architecture", decoder, SMP_DECODERS)
    model, _, tag = encoder.partition(".")
    if model not in timm_models():
        nearest = get_close_matches(model, timm_models(), n=3)
        hint = f" Nearest: {', '.join(nearest)}." if nearest else ""
        raise BadInput(f"timm has no encoder '{model}'.{hint} `timm.list_models()` gives them all.")
    tags = timm_models()[model]
    if tag and tags and tag not in tags:  # a few models make their tags at import, and show none here
        raise unknown(f"tag of {model}", tag, tags)
    # The baselines start from ImageNet-1K alone, while timm's default often saw far more.
    fair = [each for each in tags if each.endswith("in1k") and not MORE_DATA.search(each)]
    tag = tag or next(iter(fair or tags), "")
    return decoder, encoder, from_timm(f"{model}.{tag}" if tag else model, "see its model card", model)


@cache
def timm_models() -> dict[str, list[str]]:
    """Every model of the installed timm, with the tags of its weights in timm's order."""
    spec = find_spec("timm")
    assert spec is not None and spec.origin is not None
    models: dict[str, list[str]] = {}
    for path in sorted(Path(spec.origin).with_name("models").glob("*.py")):
        source = path.read_text(encoding="utf-8")
        found: dict[str, list[str]] = {
            name: [] for name in re.findall(r"\n@register_model\ndef (\w+)", source)
        }
        for name, tag in re.findall(r"""\n +["'](\w+)\.([\w.-]+)["'] *:""", source):
            found.get(name, []).append(tag)
        models |= found
    return models


def function_reference(name: str) -> str:
    """`module:function` in its plain spelling, once the file is found and seen to define that name."""
    module, _, function = (part.strip() for part in name.partition(":"))
    module = module.removeprefix("./").removesuffix(".py").replace("/", ".")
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
        _check_defined(Path(spec.origin), function)
    return f"{module}:{function}"


def _find_without_importing(module: str) -> ModuleSpec | None:
    top, *parts = module.split(".")
    spec = find_spec(top)
    for part in parts:
        if spec is not None:
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec


def _check_defined(path: Path, function: str) -> None:
    try:
        source = decode_source(path.read_bytes())
        tree, scope = ast.parse(source, path.name), symtable.symtable(source, path.name, "exec")
    except (SyntaxError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} is not valid Python: {error}") from error
    defined = [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()]
    starred = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    if function not in defined and "__getattr__" not in defined and not starred:
        functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        raise unknown(f"function in {path}", function, functions)
