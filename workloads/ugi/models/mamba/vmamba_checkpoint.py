"""The tensors of a VMamba checkpoint, under our names and in our shapes."""

import re
from collections.abc import Mapping

from torch import Tensor

from workloads.ugi.scan import STATES

# In order: the names that newer VMamba code saves, then the published ones.
RENAMES = (
    (r"^patch_embed\.0\.", "patch_embed.proj."),
    (r"^patch_embed\.2\.", "patch_embed.norm."),
    (r"\.downsample\.1\.", ".downsample.norm."),
    (r"\.downsample\.2\.", ".downsample.reduction."),
    (r"^layers\.(\d+)\.downsample\.", r"merges.\1."),
    (r"^layers\.(\d+)\.blocks\.", r"stages.\1."),
    (r"\.ln_1\.", ".norm."),
    (r"\.(self_attention|op)\.", "."),
    (r"x_proj_weight$", "scan.selection"),
    (r"dt_projs_weight$", "scan.step_weight"),
    (r"dt_projs_bias$", "scan.step_bias"),
    (r"A_logs$", "scan.log_rates"),
    (r"Ds$", "scan.skip"),
)


def with_our_layout(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A tensor of an unexpected shape is passed on as it is, for the strict loader to report."""
    ours = {}
    for name, tensor in state.items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        stacked = tensor.ndim > 0 and len(tensor) % 4 == 0  # the four directions' channels in one axis
        if stacked and name.endswith("scan.skip"):
            tensor = tensor.unflatten(0, (4, -1))
        elif stacked and name.endswith("scan.log_rates") and tensor.shape[1:] == (STATES,):
            tensor = tensor.unflatten(0, (4, -1)).mT
        ours[name] = tensor
    return ours
