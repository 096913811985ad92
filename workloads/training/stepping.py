"""Chooses how a cell takes its steps: the fastest way that agrees with plain PyTorch."""

from __future__ import annotations

import gc
import os
import traceback
from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor

from orchestrator.contract import exhausted_memory, unknown
from workloads.training.adam import Adam
from workloads.training.agreement import Trial
from workloads.training.graph import GraphStep
from workloads.training.recipe import Recipe
from workloads.training.winograd import use_winograd

Step = Callable[[Tensor], Tensor]

SETTING = "FOLDSWEEP_STEP"
WAYS = ("auto", "eager", "graph", "fastest")
STEPS_THAT_REPAY_COMPILING = 15_000


def choose_step(recipe: Recipe, epoch: int) -> tuple[Step, str]:
    """The step, and a description of it for the cell's record. The recipe's state is left as it was."""
    eager = partial(recipe.step, minimise=Adam.minimise)
    way = os.environ.get(SETTING) or "auto"
    if way not in WAYS:
        raise unknown(SETTING, way, WAYS)
    if way == "eager":
        return eager, f"eager ({SETTING})"
    if recipe.network.device.type != "cuda":
        for optimizer in recipe.optimizers:
            use_winograd(optimizer.module)
        return eager, "eager"
    if len(recipe.bank.keys) < recipe.params.batch_size:
        return eager, "eager (less than one batch of images)"

    steps_left = (recipe.params.epochs - epoch) * recipe.steps_per_epoch
    repaid = not recipe.compiles or steps_left >= STEPS_THAT_REPAY_COMPILING
    candidates = {"graph": False}
    if way == "fastest" or (way == "auto" and repaid):
        candidates = {"graph, compiled" if recipe.compiles else "graph, fused": True} | candidates

    torch.backends.cudnn.benchmark = True
    trial = Trial(recipe, epoch, eager)
    # cuDNN's search has borrowed whatever memory was free. The cell must not be packed by that peak.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    step, description = first_that_agrees(trial, candidates)
    torch.backends.cudnn.benchmark = False  # scoring is too brief to repay it
    del trial
    gc.collect()
    torch.cuda.empty_cache()  # the graph has a pool of its own; other cells can use the rest
    return step or eager, description


def first_that_agrees(trial: Trial, candidates: Mapping[str, bool]) -> tuple[GraphStep | None, str]:
    """`candidates` say by name whether to use the recipe's shortcuts. None means the eager step."""
    recipe, refused = trial.recipe, []
    for name, shortcuts in candidates.items():
        try:
            recipe.use_shortcuts(shortcuts)
            step = GraphStep(recipe, trial.batches[0])
            trial.verify(step, step.refresh)
        except Exception as error:
            if exhausted_memory(error):
                raise
            traceback.print_exc()
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            refused.append(f"not {name}: {reason[:200]}")
            trial.undo()
        else:
            return step, f"{name} ({refused[0]})" if refused else name
    recipe.use_shortcuts(False)
    return None, f"eager ({'; '.join(refused)})"
