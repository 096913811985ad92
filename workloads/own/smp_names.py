"""Checks `smp:<decoder>/<encoder>` against timm's source files, since importing them would load torch."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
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
