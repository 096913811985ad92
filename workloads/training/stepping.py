"""Chooses how a cell takes its steps: the fastest way that agrees with plain PyTorch."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable

import torch
from torch import Tensor

from orchestrator.contract import unknown
from workloads.training.adam import Adam
from workloads.training.agreement import Trial
from workloads.training.recipe import Recipe

Step = Callable[[Tensor], Tensor]

SETTING = "FOLDSWEEP_STEP"
WAYS = ("auto", "eager", "graph", "fastest")
STEPS_THAT_REPAY_COMPILING = 15_000
OUT_OF_MEMORY = ("out of memory", "alloc_failed", "allocation_failed")


def choose_step(recipe: Recipe, epoch: int) -> tuple[Step, str]:
    """The step, and a description of it for the cell's record. The recipe's state is left as it was."""

    def eager(rows: Tensor) -> Tensor:
        return recipe.step(rows, Adam.minimise)

    way = os.environ.get(SETTING, "auto")
    if way not in WAYS:
        raise unknown(SETTING, way, WAYS)
    if recipe.network.device.type != "cuda":
        return eager, "eager"
    if way == "eager":
        return eager, f"eager ({SETTING})"
    if len(recipe.bank.keys) < recipe.params.batch_size:
        return eager, "eager (less than one batch of images)"

    from workloads.training.graph import GraphStep

    steps_left = (recipe.params.epochs - epoch) * recipe.steps_per_epoch
    repaid = not recipe.compiles or steps_left >= STEPS_THAT_REPAY_COMPILING
    candidates = {"graph": False}
    if way == "fastest" or (way == "auto" and repaid):
        candidates = {"graph, compiled" if recipe.compiles else "graph, fused": True} | candidates
    torch.backends.cudnn.benchmark = True
    trial, refused = Trial(recipe, epoch, eager), []
    # cuDNN's search has borrowed whatever memory was free. The cell must not be packed by that peak.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    for name, shortcuts in candidates.items():
        recipe.use_shortcuts(shortcuts)
        try:
            step = GraphStep(recipe, trial.batches[0])
            trial.verify(step, step.refresh)
        except Exception as error:
            if ran_out_of_memory(error):
                raise
            refused.append(
                f"not {name}: {(str(error).strip() or type(error).__name__).splitlines()[0][:200]}"
            )
            trial.undo()
        else:
            break
    else:
        recipe.use_shortcuts(False)
        return eager, f"eager ({'; '.join(refused)})"
    torch.backends.cudnn.benchmark = False  # scoring is too brief to repay it
    del trial
    gc.collect()
    torch.cuda.empty_cache()  # the graph has a pool of its own; other cells can use the rest
    return step, f"{name} ({refused[0]})" if refused else name


def ran_out_of_memory(error: BaseException | None) -> bool:
    """Compilers and libraries wrap the allocator's error in their own."""
    while error is not None:
        if isinstance(error, torch.OutOfMemoryError | MemoryError):
            return True
        if any(words in str(error).lower() for words in OUT_OF_MEMORY):
            return True
        error = error.__cause__ or error.__context__
    return False
