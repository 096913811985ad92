"""Gives a user's network the shape of the built-in models."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from orchestrator.contract import BadInput
from workloads.own.functions import load_function
from workloads.own.smp_names import smp_parts
from workloads.ugi.models.base import SegmentationModel
from workloads.weights import load_strictly, read_state


class LoneValueBatchNorm(nn.BatchNorm2d):
    """Uses the running statistics for one pooled image, which has no variance and makes torch raise."""

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() > x.shape[1] or self.running_mean is None or self.running_var is None:
            return super().forward(x)
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


class OwnModel(SegmentationModel):
    def __init__(self, name: str, network: nn.Module, classes: int) -> None:
        super().__init__()
        self.name, self.network, self.classes = name, network, classes
        for module in network.modules():
            if type(module) is nn.BatchNorm2d:
                module.__class__ = LoneValueBatchNorm

    def forward(self, x: Tensor) -> Tensor:
        logits = self.network(x)
        wanted = (x.shape[0], self.classes, *x.shape[2:])
        if not isinstance(logits, Tensor) or logits.shape != wanted:
            given = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            raise BadInput(
                f"the model {self.name} returned {given} for images of shape {tuple(x.shape)}. It must "
                f"return one tensor of logits of shape {wanted}: (batch, classes with background, H, W)."
            )
        return logits


class FunctionModel(OwnModel):
    """What `my_file:build(classes, image_size)` returns. It may carry its own `mean` and `std`."""

    def __init__(self, name: str, classes: int, image_size: int) -> None:
        network = load_function(name, "classes", "image_size")(classes, image_size)
        if not isinstance(network, nn.Module):
            raise BadInput(f"{name} must return a torch.nn.Module, but returned {type(network).__name__}.")
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise BadInput(f"the model {name} has no parameter to train.")
        super().__init__(name, network, classes)
        self.mean, self.std = self._colours("mean", self.mean), self._colours("std", self.std)

    def _colours(self, attribute: str, default: tuple[float, ...]) -> tuple[float, ...]:
        # A buffer of that name belongs to a network that normalises its own input.
        value = getattr(self.network, attribute, None)
        if not isinstance(value, tuple | list):
            return default
        if len(value) != 3 or (attribute == "std" and min(value) <= 0):
            raise BadInput(
                f"the model {self.name} has {attribute} {value}; give one number per colour, std above 0."
            )
        return tuple(float(number) for number in value)


class SmpModel(OwnModel):
    """A segmentation_models_pytorch decoder on a timm encoder."""

    def __init__(self, name: str, classes: int, image_size: int) -> None:
        import segmentation_models_pytorch as smp

        decoder, _, checkpoint = smp_parts(name)
        try:
            settings = timm.get_pretrained_cfg(checkpoint.name) or timm.models.PretrainedCfg()
            options: dict[str, Any] = {"img_size": image_size} if settings.fixed_input_size else {}
            network = smp.create_model(decoder, f"tu-{checkpoint.name}", None, classes=classes, **options)
        except (AssertionError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise BadInput(
                f"segmentation_models_pytorch cannot build {name} at {image_size} px: {error}"
            ) from error
        super().__init__(name, network, classes)
        self.checkpoint, self.options = checkpoint, options
        self.mean, self.std = tuple(settings.mean), tuple(settings.std)

    def load_pretrained(self, folder: Path) -> None:
        with torch.random.fork_rng(devices=[]):
            state = self._checked_by_timm(read_state(folder, self.checkpoint))
        encoder = self.network.get_submodule("encoder.model")
        load_strictly(getattr(encoder, "model", encoder), state, self.checkpoint, spare=("",))

    def _checked_by_timm(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """The file after a strict load into the whole classifier, which also fits it to the image size."""
        blank: Any = timm.create_model(self.checkpoint.name)
        named = blank.pretrained_cfg.get("classifier") or ()
        heads = tuple(f"{name}." for name in ([named] if isinstance(named, str) else named))
        # The file's head is of no use and may be absent, but asked to drop it, timm checks nothing at all.
        state = {name: tensor for name, tensor in state.items() if not name.startswith(heads)}
        state |= {name: tensor for name, tensor in blank.state_dict().items() if name.startswith(heads)}
        source = {"state_dict": state, "label_offset": 0}
        try:
            whole = timm.create_model(
                self.checkpoint.name, True, pretrained_cfg_overlay=source, **self.options
            )
        except (KeyError, RuntimeError) as error:
            raise BadInput(
                f"the weights given do not fit {self.checkpoint.name}: {str(error)[:400]}"
            ) from error
        return whole.state_dict()
