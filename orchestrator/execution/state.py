"""Turns a cell's state, with its random generators, into bytes that load without running code."""

from __future__ import annotations

import random
from collections import Counter, OrderedDict
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import torch

from orchestrator.contract import Cell, fingerprint

_NUMPY = "__foldsweep_numpy__"
_PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.Size, torch.dtype, torch.device)
_LARGEST_INT = 2 ** (8 * 255 - 1)  # beyond this, pickle writes an opcode that torch's safe loader lacks


def seed_generators(cell: Cell) -> None:
    """Folds get different streams. Models and variants share theirs, which pairs comparisons."""
    seed = int(fingerprint([cell.seed, cell.fold]), 16) % 2**32
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def snapshot(state: Mapping[str, Any]) -> dict[str, Any]:
    """A copy on the CPU that later training cannot change."""
    generators = {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
    }
    return {"state": _copy(state, "state"), "generators": _copy(generators, "generators")}


def dump(taken: dict[str, Any]) -> bytes:
    buffer = BytesIO()
    torch.save(taken, buffer)
    return buffer.getvalue()


def resume(data: bytes, device: str) -> Any:
    """The state in `data`. The generators are put back as they were."""
    with torch.serialization.safe_globals([bytes]):  # pickle spells b"" as a call
        taken = _revive(torch.load(BytesIO(data), map_location="cpu", weights_only=True))
    generators = taken["generators"]
    random.setstate(generators["python"])
    np.random.set_state(generators["numpy"])
    torch.set_rng_state(generators["torch"])
    if generators["cuda"] is not None and device == "cuda":
        torch.cuda.init()  # or the seed, which is applied lazily, would overwrite the state
        torch.cuda.set_rng_state(generators["cuda"])
    return taken["state"]


def _copy(value: Any, where: str) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        buffer = BytesIO()
        np.save(buffer, value, allow_pickle=False)
        stored = torch.frombuffer(bytearray(buffer.getbuffer()), dtype=torch.uint8)
        return {_NUMPY: stored, "scalar": isinstance(value, np.generic)}
    if type(value) in _PLAIN and not (type(value) is int and abs(value) >= _LARGEST_INT):
        return value
    if isinstance(value, Mapping):
        items = [(_key(key, where), _copy(item, f"{where}[{key!r}]")) for key, item in value.items()]
        return _like(value, items)
    if type(value) in (list, tuple):
        return type(value)(_copy(item, f"{where}[{index}]") for index, item in enumerate(value))
    if type(value) is set:
        return {_key(item, where) for item in value}
    raise TypeError(
        f"{where} is a {type(value).__name__}, which a checkpoint cannot hold. Give tensors, arrays, "
        "numbers, text, None, or lists and dicts of these; for a model or an optimiser, its state_dict()."
    )


def _key(key: Any, where: str) -> Any:
    return _copy(key.item() if isinstance(key, np.generic) else key, f"a key of {where}")


def _like(original: Mapping[Any, Any], items: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if isinstance(original, Counter):  # as in MultiStepLR, which needs its methods
        return Counter(dict(items))
    if not isinstance(original, OrderedDict):
        return dict(items)
    copy = OrderedDict(items)
    vars(copy).update(vars(original))  # a module's state_dict() keeps its layers' versions here
    return copy


def _revive(value: Any) -> Any:
    if isinstance(value, dict):
        if _NUMPY in value:
            array = np.load(BytesIO(value[_NUMPY].numpy().tobytes()), allow_pickle=False)
            return array[()] if value["scalar"] else array
        return _like(value, [(key, _revive(item)) for key, item in value.items()])
    if type(value) in (list, tuple):
        return type(value)(map(_revive, value))
    return value
