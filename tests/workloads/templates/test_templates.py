import runpy
import shutil
from collections import Counter
from pathlib import Path

import pytest
import torch

import workloads.templates
from orchestrator.planning.expand import make_plan
from orchestrator.planning.reading import read_sweep

TEMPLATES = Path(workloads.templates.__file__).parent


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("papers", {"train": 342, "transfer": 51, "profile": 17}),
        ("gan", {"train": 240}),
        ("ugi", {"train": 102, "transfer": 51, "profile": 17}),
        ("ablation", {"train": 30}),
        ("own-model", {"train": 15, "profile": 3}),
    ],
)
def test_a_template_plans_at_once_and_says_where_to_get_the_data(tmp_path, name, cells):
    sweep = shutil.copytree(TEMPLATES / name, tmp_path / name) / "sweep.yaml"
    assert sweep.read_text().startswith("# yaml-language-server: $schema=sweep.schema.json\n")
    plan = make_plan(read_sweep(sweep))
    assert Counter(task.cell.kind for task in plan.tasks.values()) == cells
    assert len(plan.blocked) == len(plan.tasks) - cells.get("profile", 0)
    assert all("Get it from" in reason for reason in plan.blocked.values())


def test_the_example_model_gives_a_logit_per_class_and_pixel():
    build = runpy.run_path(str(TEMPLATES / "own-model" / "my_model.py"))["build"]
    assert build(3, 64)(torch.zeros(2, 3, 64, 64)).shape == (2, 3, 64, 64)
