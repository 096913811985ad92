"""The `ugi` models by name, and users' own. Imports nothing heavy until a model is built."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.contract import load_object, unknown
from workloads.own.functions import function_reference
from workloads.own.smp_names import is_smp, smp_parts
from workloads.weights import checkpoints as published
from workloads.weights.checkpoints import Checkpoint

if TYPE_CHECKING:
    from workloads.ugi.models.base import SegmentationModel


@dataclass(frozen=True)
class Architecture:
    """What is known of a model without building it. Counts are for 224 px and 9 classes."""

    name: str
    family: str = ""
    source: str = ""  # `module:class` beneath workloads.ugi.models; empty for a user's model
    parameters: int = 30_000_000  # for a user's model, both counts are guesses that order the queue
    gflops: float = 15.0
    pretrained: tuple[Checkpoint, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)


_RESNET, _RES2NET = (published.RESNET50,), (published.RES2NET50,)
_VIT, _PVT, _VMAMBA = (published.VIT_BASE,), (published.PVT_V2_B2,), (published.VMAMBA_TINY,)
_CONVNEXT, _SWIN, _MIT = (published.CONVNEXT_TINY,), (published.SWINV2_TINY,), (published.MIT_B2,)

_BUILT_IN = (
    Architecture("unet", "cnn", "unet:UNet", 31_038_153, 36.953),
    Architecture("resnet-unet", "cnn", "resnet_unet:ResNetUNet", 32_522_265, 8.230, _RESNET),
    Architecture(
        "convnext-upernet", "cnn", "convnext_upernet:ConvNeXtUPerNet", 40_781_161, 16.707, _CONVNEXT
    ),
    Architecture("m2snet", "cnn", "m2snet:M2SNet", 27_697_201, 13.491, _RES2NET),
    Architecture("dilated-segnet", "cnn", "dilated_segnet:DilatedSegNet", 18_111_985, 20.721, _RESNET),
    Architecture("pranet", "cnn", "pranet:PraNet", 30_510_407, 5.302, _RES2NET),
    Architecture("swinv2-upernet", "transformer", "swinv2_upernet:SwinV2UPerNet", 40_539_187, 17.188, _SWIN),
    Architecture(
        "setr-mla", "transformer", "setr_mla:SetrMla", 90_764_553, 18.595, _VIT, defaults={"lr": 5e-5}
    ),
    Architecture("segformer", "transformer", "segformer:SegFormer", 24_724_425, 4.232, _MIT),
    Architecture("transunet", "transformer", "transunet:TransUNet", 105_277_081, 29.328, _RESNET + _VIT),
    Architecture("pvtv2-emcad", "transformer", "pvtv2_emcad:PvtEmcad", 26_763_956, 4.425, _PVT),
    Architecture("fcbformer", "transformer", "fcbformer:FCBFormer", 33_087_017, 29.978, _PVT),
    Architecture("swin-umamba", "mamba", "mamba.swin_umamba:SwinUMamba", 59_885_337, 31.464, _VMAMBA),
    Architecture("swin-umamba-d", "mamba", "mamba.swin_umamba_d:SwinUMambaD", 27_490_857, 6.103, _VMAMBA),
    Architecture("umamba-bot", "mamba", "mamba.umamba_bot:UMambaBot", 28_757_225, 18.713),
    Architecture("umamba-enc", "mamba", "mamba.umamba_enc:UMambaEnc", 27_553_199, 19.360),
    Architecture("vm-unetv2", "mamba", "mamba.vm_unetv2:VMUNetV2", 13_823_612, 3.706, _VMAMBA),
)
UGI_MODELS: Mapping[str, Architecture] = {model.name: model for model in _BUILT_IN}


def is_own(name: str) -> bool:
    """Whether the name is a user's model, `my_file:build` or `smp:unet/resnet34`, valid or not."""
    return ":" in name


def architecture(name: str) -> Architecture:
    """Check a name from `models:`. Raises BadInput."""
    name = name.strip()
    if is_smp(name):
        decoder, encoder, checkpoint = smp_parts(name)
        name = f"smp:{decoder}/{encoder}"
        return Architecture(name, pretrained=(checkpoint,))
    if is_own(name):
        name = function_reference(name)
        return Architecture(name)
    if name.lower() not in UGI_MODELS:
        raise unknown("model", name, [*UGI_MODELS, "my_file:build", "smp:unet/resnet34"])
    return UGI_MODELS[name.lower()]


def build(
    name: str, classes: int, image_size: int, *, weights: Path | None, deep_supervision: bool = False
) -> SegmentationModel:
    """A model with `classes` output channels. `weights` is the folder that `weights_input` built."""
    chosen = architecture(name)
    arguments: tuple[object, ...]
    if chosen.source:
        source, arguments = f"ugi.models.{chosen.source}", (classes, image_size, deep_supervision)
    else:
        source = "own.smp_model:SmpModel" if is_smp(chosen.name) else "own.models:FunctionModel"
        arguments = (chosen.name, classes, image_size)
    model: SegmentationModel = load_object(f"workloads.{source}")(*arguments)
    if weights is not None:
        model.load_pretrained(weights)
    return model
