"""A model from segmentation_models_pytorch, by name."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor

from orchestrator.contract import BadInput
from workloads.own.models import OwnModel
from workloads.own.smp_names import smp_parts
from workloads.weights import load_strictly, read_state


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
