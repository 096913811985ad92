"""Counts operations as the papers do: with fvcore, where a multiply-add is one FLOP."""

import warnings
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from workloads.ugi.models.m2snet import BoxFilter


def count_gflops(model: nn.Module, image: Tensor, *, as_published: bool = True) -> float:
    """One forward pass of a model in eval mode.

    M2SNet's box filters are counted in their published dense form, which its trade-off score in the
    study rests on, unless `as_published` is False.
    """
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it still uses TorchScript
        from fvcore.nn import FlopCountAnalysis

    boxes = box_filters(model)
    analysis = FlopCountAnalysis(model, image).set_op_handle("aten::scaled_dot_product_attention", _attention)
    analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).tracer_warnings("none")
    try:
        for box in boxes:
            box.dense = as_published
        with torch.no_grad():
            return float(analysis.total()) / 1e9
    finally:
        for box in boxes:
            box.dense = False


def box_filters(model: nn.Module) -> list[BoxFilter]:
    return [module for module in model.modules() if isinstance(module, BoxFilter)]


def _attention(inputs: list[Any], outputs: list[Any]) -> int:
    """The two matrix products of fused attention, which fvcore would score as nothing."""
    query, key, value = (tensor.type().sizes() for tensor in inputs[:3])
    return int(prod(query[:-1]) * key[-2] * (query[-1] + value[-1]))
