import shutil
import sys

import pytest

from orchestrator.cloud.push import push_files
from orchestrator.contract import BadInput
from orchestrator.planning.expand import make_plan
from orchestrator.planning.pushed import Pushed
from orchestrator.planning.reading import read_sweep
from orchestrator.scheduling.display import Display
from orchestrator.search.trials import plan_search
from tests.cluster.aws import STORE, mock_aws
from tests.cluster.project import write_project, write_sweep
from workloads.data.generated import write_pairs


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    with mock_aws() as aws:
        yield aws


def push(file):
    push_files(read_sweep(file), Display())


def on_head(file, head):
    """The sweep as the head has it once this one file has been submitted."""
    head.mkdir(exist_ok=True)
    sweep = read_sweep(shutil.copy(file, head))
    Pushed.of(sweep).place_code(head)
    return sweep


def test_the_head_plans_the_same_cells_from_pushed_pictures_and_weights(aws, tmp_path):
    laptop = tmp_path / "laptop"
    write_pairs(tmp_path / "far away", 8)
    write_pairs(laptop / "listed", 8, seed=1)
    names = sorted(path.name for path in laptop.glob("listed/images/*"))
    rows = "".join(f"../listed/images/{name},../listed/masks/{name}\n" for name in names)
    (laptop / "lists").mkdir()
    (laptop / "lists/all.csv").write_text(f"image,mask\n{rows}")
    shutil.make_archive(laptop / "zipped", "zip", tmp_path / "far away")
    (laptop / "encoder.pth").write_bytes(b"weights")
    (laptop / "sweep.yaml").write_text(f"""
        name: pictures
        store: {STORE}
        datasets:
          far: {{path: {tmp_path}/far away, layout: pairs}}
          listed: {{path: lists/all.csv, layout: manifest}}
          zipped: {{path: zipped.zip, layout: pairs}}
        grids:
          - {{workload: gan, models: [dense121gan], datasets: [far, listed, zipped], folds: 2,
              params: {{weights: encoder.pth}}, search: {{trials: 2, space: {{lr: "uniform(0.1, 1)"}}}}}}
    """)
    planned = make_plan(read_sweep(laptop / "sweep.yaml"))
    push(laptop / "sweep.yaml")
    sweep = on_head(laptop / "sweep.yaml", tmp_path / "head")
    shutil.rmtree(laptop)
    shutil.rmtree(tmp_path / "far away")
    assert make_plan(sweep).cells == planned.cells
    assert len(planned.cells) == 6
    assert len(plan_search(sweep)[0].cells) == 12


def test_a_second_push_sends_only_what_changed_and_the_head_takes_it_up(aws, tmp_path, capsys):
    laptop, head = tmp_path / "laptop", tmp_path / "head"
    write_project(laptop)
    (laptop / ".env").write_text("a secret")
    push(laptop / "sweep.py")
    before = make_plan(on_head(laptop / "sweep.py", head)).cells
    assert b"a secret" not in aws.objects().values()
    assert "sweep.py" not in Pushed.of(read_sweep(laptop / "sweep.py")).code

    (laptop / "data/numbers/deep/number.txt").write_text("11")
    (laptop / "parts/bonus.txt").write_text("200")
    capsys.readouterr()
    push(laptop / "sweep.py")
    assert "Sent 2 " in capsys.readouterr().out
    after = make_plan(on_head(laptop / "sweep.py", head)).cells
    assert before != after == make_plan(read_sweep(laptop / "sweep.py")).cells
    assert (head / "parts/bonus.txt").read_text() == "200"


def test_pushed_code_never_replaces_a_file_of_the_users(aws, tmp_path, capsys):
    laptop, head = tmp_path / "laptop", tmp_path / "head"
    write_project(laptop)
    push(laptop / "sweep.py")
    on_head(laptop / "sweep.py", head)
    for folder in (laptop, head):
        (folder / "parts/bonus.txt").write_text(f"edited on {folder.name}")
        Pushed.of(read_sweep(folder / "sweep.py")).place_code(folder)
        assert (folder / "parts/bonus.txt").read_text() == f"edited on {folder.name}"
    assert "not the one that was pushed" in capsys.readouterr().out


def test_what_was_not_pushed_is_named(aws, tmp_path):
    write_project(tmp_path)
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(BadInput, match=r"data/numbers\. If it is on another machine, run `foldsweep push`"):
        make_plan(read_sweep(tmp_path / "sweep.py"))
    with pytest.raises(BadInput, match="no file or folder"):
        push(tmp_path / "sweep.py")
    write_sweep(tmp_path, store="a-folder")
    with pytest.raises(BadInput, match="is for a store in S3"):
        push(tmp_path / "sweep.py")
