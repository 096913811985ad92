import json
import random
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import Grid, Sweep
from orchestrator.contract import BadInput
from orchestrator.planning.expand import make_plan
from orchestrator.planning.reading import read_sweep
from orchestrator.planning.selection import select, select_one
from workloads.data.generated import write_pairs

SWEEP = """\
name: polyps
datasets:
  clinic: {path: data, layout: pairs}
grids:
  - workload: gan
    models: [unet, resnet]
    datasets: [clinic]
    folds: 2
    params: {epochs: 3, lr: 0.0001}
  - workload: ugi
    models: [unet]
    datasets: [clinic]
    seeds: 2
"""


@pytest.fixture
def folder(tmp_path):
    write_pairs(tmp_path / "a/data", 10)
    (tmp_path / "a/fit.py").write_text(
        "import torch\nimport helper\n\ndef train(cell, run):\n    return {}\n"
    )
    (tmp_path / "a/helper.py").write_text("")
    return tmp_path / "a"


def plan(folder, text=SWEEP):
    (folder / "sweep.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_plan(read_sweep(folder / "sweep.yaml"))


def ids(folder, text=SWEEP):
    return set(plan(folder, text).tasks)


def plain(grid, *others):
    grids = "".join(f"  - {{workload: 'fit:train', {each}}}\n" for each in (grid, *others))
    return f"name: s\ngrids:\n{grids}"


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + SWEEP.encode(),
        SWEEP.encode("utf-16"),
        SWEEP.replace("\n", "\r\n"),
        SWEEP.replace("0.0001", "1e-4"),
        SWEEP.replace("0.0001", "'1e-4'").replace("epochs: 3", "epochs: 3.0"),
        SWEEP.replace("[clinic]", "clinic").replace("[unet]", "unet"),
        SWEEP.replace("unet", "UNet")
        .replace("gan", "GAN")
        .replace("[clinic]", "[Clinic]")
        .replace("lr:", "LR:"),
        SWEEP.replace("folds: 2", "folds: '2'"),
        SWEEP.replace("grids:", "Grids:").replace("folds:", "Folds:"),
        SWEEP.replace("path: data", "path: ~/data"),
        SWEEP.replace("path: data", r"path: .\data"),
        SWEEP.replace("name: polyps", "name: other\nstore: elsewhere\nretries: 5\ntracking:"),
        SWEEP.replace("[unet, resnet]", "[resnet, unet, resnet]").replace("seeds: 2", "seeds: [1, 0]"),
        SWEEP.replace("epochs: 3", "epochs: 3, image_size: 256, precision: auto, transfer_on: all"),
        SWEEP.replace("folds: 2", "folds: 2\n    primary_metric: iou\n    resources: {cpus: 2}"),
    ],
)
def test_the_same_sweep_in_other_words_has_the_same_cells(folder, text, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    assert ids(folder, text) == ids(folder)


def test_moving_the_data_renames_nothing_and_changing_a_mask_renames_all(folder):
    before = ids(folder)
    moved = shutil.move(folder, folder.with_name("b c"))
    assert ids(moved) == before
    first, second, *_ = sorted((moved / "data/masks").iterdir())
    shutil.copyfile(first, second)
    assert not ids(moved) & before


@pytest.mark.parametrize(
    ("old", "new", "kept", "added"),
    [
        ("[unet, resnet]", "all", 6, 2),
        ("seeds: 2", "seeds: 3", 6, 1),
        ("lr: 0.0001", "lr: 0.001", 2, 4),
        ("folds: 2", "folds: 3", 2, 6),
        ("folds: 2", "folds: 2\n    vary: {lr: [0.0001, 0.001]}", 6, 4),
        ("folds: 2", "folds: 2\n    overrides: [{model: unet, fold: 1, params: {lr: 0.1}}]", 5, 1),
        ("seeds: 2", "seeds: 2\n    primary_metric: iou", 4, 2),
        ("seeds: 2", "seeds: 2\n    metrics: hd95\n    profile: true", 6, 3),
    ],
)
def test_a_change_renames_only_the_cells_that_it_touches(folder, old, new, kept, added):
    before, after = ids(folder), ids(folder, SWEEP.replace(old, new))
    assert (len(after & before), len(after - before)) == (kept, added)


def test_a_weights_file_counts_by_its_content(folder):
    def with_weights(name, content):
        (folder / name).write_text(content)
        return ids(folder, SWEEP.replace("epochs: 3", f"weights: {name}").replace("resnet", "dense121gan"))

    assert with_weights("a.pt", "1") == with_weights("b.pt", "1") != with_weights("a.pt", "2")
    assert not any("dense" in key for key in with_weights("a.pt", "1") & with_weights("a.pt", "2"))
    assert len(with_weights("a.pt", "1") & with_weights("a.pt", "2")) == 4  # those that load no weights


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "folds: 2",
            "flods: 2",
            r"sweep.yaml:8: grids\[0\].flods: unknown key 'flods'. Did you mean 'folds'",
        ),
        (
            "[unet, resnet]",
            "[unet, resnte]",
            r"yaml:6: grids\[0\].models\[1\]: unknown .*Did you mean 'resnet'",
        ),
        ("epochs: 3", "epoch: 3", r"yaml:9: .*unknown parameter 'epoch'. Did you mean 'epochs'"),
        ("epochs: 3", "epochs: many", r"yaml:9: .*epochs: .*integer.*'many'"),
        ("epochs: 3", "image_size: 100", r"yaml:9: .*multiple of 32"),
        ("path: data", "path: dta", r"yaml:3: datasets.clinic: there is no file or folder at .*dta"),
        ("path: data", "path: .", r"yaml:3: datasets.clinic: the store .* is inside this dataset"),
        ("name: polyps", "name: p\nstore: gs://bucket", r"yaml:2: store: a store is a folder or s3://"),
        ("name: polyps", "name: p\ntracking: host:5000", r"yaml:2: tracking: .*http://host:5000"),
        (
            "gan\n    models: [unet, resnet]",
            "fit:train\n    models: all",
            r"yaml:6: .*does not list its models",
        ),
        ("layout: pairs", "layout: pears", r"yaml:3: .*Did you mean 'pairs'"),
        ("[clinic]\n    folds", "[clinc]\n    folds", r"yaml:7: .*Did you mean 'clinic'"),
        ("workload: gan", "workload: gna", r"yaml:5: .*Did you mean 'gan'"),
        ("workload: gan", "workload: fit:trian", r"yaml:5: .*Did you mean 'train'"),
        ("workload: gan", "workload: nowhere:train", r"yaml:5: .*No module named 'nowhere'"),
        ("folds: 2", "folds: 2\n    folds: 3", r"duplicate key \"folds\""),
        ("folds: 2", "folds: 2\n    Folds: 3", r"'folds' is given twice"),
        ("folds: 2", "folds: 0", r"yaml:8: .*greater than or equal to 1"),
        ("folds: 2", "folds: 2\n    primary_metric: oiu", r"yaml:9: .*Did you mean 'iou'"),
        ("folds: 2", "folds: 2\n    transfer: {other: clinic}", r"yaml:9: .*unknown dataset of this grid"),
        ("name: polyps\n", "", r"name: Field required"),
        ("    folds: 2", "\tfolds: 2", r"not valid YAML(.|\n)*line 8"),
        ("name: polyps", "name: &a [*a]", r"name"),
        (SWEEP, "", r"should hold keys"),
    ],
)
def test_a_mistake_is_reported_with_its_place_before_anything_starts(folder, foldsweep, old, new, expected):
    with pytest.raises(BadInput, match=expected):
        plan(folder, SWEEP.replace(old, new))
    assert foldsweep("run", folder / "sweep.yaml", status=2).startswith("Error: ")
    assert not (folder / "runs").exists()


@pytest.mark.parametrize("axes", ["seeds: 10000000000", "folds: 99999, seeds: 99999, vary: {a: [1, 2]}"])
def test_a_grid_past_the_limit_is_refused_before_it_is_expanded(folder, axes):
    began = time.process_time()
    with pytest.raises(BadInput, match="100,000"):
        plan(folder, plain(f"models: m, datasets: d, {axes}"))
    assert time.process_time() - began < 2


def test_a_built_in_dataset_with_no_path_blocks_only_its_own_cells(folder):
    planned = plan(folder, SWEEP.replace("[clinic]\n    folds", "[clinic, busi]\n    folds"))
    assert {planned.tasks[key].cell.dataset for key in planned.blocked} == {"busi"}
    assert "http" in next(iter(planned.blocked.values()))


def test_grids_that_run_one_model_in_two_ways_are_never_pooled(folder):
    grids = [
        "models: [a, b], datasets: d, params: {k: 1, same: 0}",
        "models: a, datasets: d, params: {k: 2, same: 0}",
    ]
    cells = plan(folder, plain(*grids, grids[0])).cells
    assert [(cell.model, cell.variant) for cell in cells] == [("a", "k=1"), ("b", ""), ("a", "k=2")]


def test_a_model_entry_gives_a_label_a_family_and_its_own_parameters(folder):
    entries = (
        "[all, {model: unet, params: {lr: 0.5}}, {model: unet, name: slow, family: mine, params: {lr: 1e-5}}]"
    )
    cells = plan(folder, SWEEP.replace("[unet, resnet]", entries)).cells
    found = {cell.model: (cell.architecture, cell.params["lr"]) for cell in cells if cell.workload == "gan"}
    assert found == {
        "dense121gan": ("dense121gan", 1e-4),
        "unet": ("unet", 0.5),
        "resnet": ("resnet", 1e-4),
        "slow": ("unet", 1e-5),
    }
    assert {cell.family for cell in cells if cell.model == "slow"} == {"mine"}


def test_the_code_hash_follows_local_imports_and_names_no_cell(folder):
    def task():
        return next(iter(plan(folder, plain("models: m, datasets: d")).tasks.values()))

    before = task()
    (folder / "unrelated.py").write_text("x = 1")
    assert task().source.code == before.source.code
    (folder / "helper.py").write_text("x = 1")
    assert (task().cell.id, list(before.source.own_files)) == (before.cell.id, ["fit.py", "helper.py"])
    assert task().source.code != before.source.code


def test_a_python_sweep_and_tunes_axis_give_the_cells_of_the_file(folder):
    grid = Grid(workload="fit:train", models="m", datasets=["d"], params={"k": {"grid_search": [1, 2]}})
    from_python = make_plan(Sweep(name="s", grids=[grid]).read_from(folder / "script.py"))
    assert from_python.cells == plan(folder, plain("models: m, datasets: d, vary: {k: [1, 2]}")).cells


names = st.lists(st.text(min_size=1, max_size=8), min_size=1, max_size=4, unique_by=str.casefold)


@given(names, names, st.randoms())
def test_any_names_in_any_order_give_distinct_safe_ids(models, datasets, rng: random.Random):
    def cell_ids():
        grid = Grid(
            workload="json:dumps", models=[{"model": "m", "name": m} for m in models], datasets=datasets
        )
        return set(make_plan(Sweep(name="s", grids=grid)).tasks)

    before = cell_ids()
    rng.shuffle(models)
    rng.shuffle(datasets)
    assert cell_ids() == before
    assert len(before) == len(models) * len(datasets)
    assert all(
        len(parts := key.split("/")) == 5 and not any(p.startswith(".") for p in parts) for key in before
    )


def test_cells_are_selected_by_fields_parameters_and_names(folder):
    cells = plan(folder, plain("models: [a, ab], datasets: d, folds: 2, vary: {lr: [1e-4, 0.1]}")).cells
    counts = {"": 8, "model=A": 4, "model=a,fold=1": 2, "model=a,model=ab,lr=1e-4": 4, "fit_train/a": 4}
    assert {text: len(select(cells, text)) for text in counts} == counts
    assert select_one(cells, cells[3].name) == select_one(cells, cells[3].id) == cells[3]
    for text, message in [
        ("modle=a", "Did you mean 'model'"),
        ("fold=7", "Valid: 0, 1"),
        ("model=a", "4 cells"),
    ]:
        with pytest.raises(BadInput, match=message):
            select_one(cells, text)


def test_help_plan_and_status_load_nothing_heavy(folder):
    plan(folder, SWEEP + "  - {workload: 'fit:train', models: m, datasets: clinic}\n")
    script = """
import contextlib, io, json, sys
from orchestrator.cli.main import main
loaded = []
for arguments in (["--help"], ["plan", "sweep.yaml"], ["status", "sweep.yaml"]):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            main(arguments)
    except SystemExit as stopped:
        assert stopped.code == 0, (arguments, stopped.code)
    loaded.append(sorted({"torch", "ray", "mlflow", "boto3", "pandas", "numpy", "pydantic"} & set(sys.modules)))
print(json.dumps(loaded))
"""
    printed = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    assert json.loads(printed.stdout) == [[], ["pydantic"], ["pydantic"]]
