"""Other publishers' names for the tensors of timm's models."""

import re

import torch
from timm.models.pvt_v2 import checkpoint_filter_fn as from_original_pvt
from torch import Tensor

GOOGLE_VIT = {
    "vit.embeddings.cls_token": "cls_token",
    "vit.embeddings.position_embeddings": "pos_embed",
    "vit.embeddings.patch_embeddings.projection": "patch_embed.proj",
    "vit.layernorm": "norm",
    "vit.encoder.layer": "blocks",
    "classifier": "head",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "attention.output.dense": "attn.proj",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
}


def with_timm_names(state: dict[str, Tensor]) -> dict[str, Tensor]:
    if "vit.embeddings.cls_token" in state:
        return _from_google_vit(state)
    if "patch_embed1.proj.weight" in state:  # PVTv2 and MiT
        return dict(from_original_pvt(state, None))
    # torchvision's DenseNet files say `norm.1` for `norm1`.
    return {re.sub(r"(denselayer\d+\.(?:norm|conv))\.", r"\1", name): value for name, value in state.items()}


def _from_google_vit(state: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for name, value in state.items():
        for theirs, ours in GOOGLE_VIT.items():
            name = name.replace(theirs, ours)
        renamed[name] = value
    for query in [name for name in renamed if "attention.attention.query" in name]:
        parts = [query.replace("query", part) for part in ("query", "key", "value")]
        if all(part in renamed for part in parts):
            joined = torch.cat([renamed.pop(part) for part in parts])
            renamed[query.replace("attention.attention.query", "attn.qkv")] = joined
    return renamed
