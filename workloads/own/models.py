"""Gives a user's network the shape of the built-in models."""

from torch import Tensor, nn
from torch.nn import functional as F

from orchestrator.contract import BadInput
from workloads.own.functions import load_function
from workloads.ugi.models.base import SegmentationModel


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
