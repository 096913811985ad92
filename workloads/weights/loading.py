"""Reads a fetched checkpoint, and puts it into an encoder without letting a tensor slip."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.contract import BadInput
from workloads.weights.checkpoints import Checkpoint

if TYPE_CHECKING:
    from torch import Tensor, nn


def read_state(folder: Path, checkpoint: Checkpoint) -> dict[str, Tensor]:
    """The checkpoint's tensors, under timm's names where timm has the model. Runs no code from the file."""
    import torch
    from safetensors.torch import load_file

    from workloads.weights.layouts import with_timm_names

    state: Any
    try:
        if (path := folder / f"{checkpoint.name}.safetensors").exists():
            state = load_file(path)
        else:
            # VMamba saves its configuration beside the weights; it is read as a plain dictionary.
            with torch.serialization.safe_globals([(OrderedDict, "yacs.config.CfgNode"), set]):
                state = torch.load(folder / f"{checkpoint.name}.pth", map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise BadInput(
            f"the file given for {checkpoint.name} cannot be read ({type(error).__name__}). It must be "
            "a whole .safetensors file, or a state dict saved with torch.save; a pickled model is not opened."
        ) from error
    for wrapper in ("model_ema", "model", "state_dict"):
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    entries = state.items() if isinstance(state, Mapping) else ()
    tensors = {str(name).removeprefix("module."): value for name, value in entries if torch.is_tensor(value)}
    if not tensors:
        raise BadInput(f"the file given for {checkpoint.name} holds no state dict.")
    return with_timm_names(tensors)


def load_strictly(
    module: nn.Module,
    state: Mapping[str, Tensor],
    checkpoint: Checkpoint,
    *,
    tensors: int | None = None,
    spare: tuple[str, ...] = (),
    fresh: tuple[str, ...] = (),
) -> None:
    """Fill `module` from `state`, or raise BadInput and leave it as it was.

    Only names that start with one of `spare` may go unused, and only those that start with one of
    `fresh` stay as they are. Exactly `tensors` must be loaded, batch norms' step counters aside.
    """
    own = module.state_dict()
    wanted = {_flat(name): name for name in own if _learnt(name) and not name.startswith(fresh)}
    offered = {_flat(name): name for name in state if _learnt(name)}
    matched = {name: state[offered[key]] for key, name in wanted.items() if key in offered}
    faults = {
        "missing": [name for name in wanted.values() if name not in matched],
        "left over": [
            name for key, name in offered.items() if key not in wanted and not name.startswith(spare)
        ],
        "of another shape": [name for name, value in matched.items() if value.shape != own[name].shape],
    }
    found = [f"{len(names)} {fault} (such as {names[0]})" for fault, names in faults.items() if names]
    if not found and tensors not in (None, len(matched)):
        found = [f"{len(matched)} loaded where {tensors} are expected"]
    if found:
        raise BadInput(
            f"the weights given do not fit {checkpoint.name} ({checkpoint.source}). "
            f"Tensors: {'; '.join(found)}."
        )
    module.load_state_dict(own | matched)


def _flat(name: str) -> str:
    # timm's feature extractors spell `stages.0` as `stages_0`.
    return name.replace(".", "_")


def _learnt(name: str) -> bool:
    return not name.endswith("num_batches_tracked")
