import json
import shutil
import signal

import psutil
import pytest

from tests.cluster.aws import STORE, mock_aws
from tests.cluster.machines import Machine, isolated
from tests.cluster.project import HOLD, hold, waiting_on, write_project, write_sweep
from tests.services import answers, cell_runs
from workloads.data.generated import write_pairs

pytestmark = pytest.mark.slow

STUDY = f"""
from orchestrator import Grid, Sweep, launch

params = {{"epochs": 2, "image_size": 64, "batch_size": 2}}
datasets = {{"clinic": {{"path": "clinic", "layout": "pairs"}}}}
grid = Grid(workload="gan", models=["resnet"], datasets=["clinic"], folds=2, params=params)
sweep = Sweep(name="study", store="{STORE}", datasets=datasets, grids=[grid])

if __name__ == "__main__":
    launch(sweep)
"""


@isolated
def test_an_edit_takes_over_from_the_running_sweep_unless_it_is_wrong(tmp_path):
    head = Machine(tmp_path, "head").start_head("--num-cpus=1")
    write_project(head.disk, folds=1, store="runs", checkpoint_every=3600)
    hold()
    first = head.start("python", "sweep.py")
    first.wait_until(lambda: waiting_on(head))
    psutil.Process(first.process.pid).children()[0].send_signal(signal.SIGHUP)
    first.process.wait()

    script = head.disk / "sweep.py"
    script.write_text(script.read_text().replace("mine:train", "mine:trian"))
    assert "goes on as it was last submitted" in head.call("python", "sweep.py", status=2)
    write_sweep(head.disk, folds=1, store="runs", checkpoint_every=3600)
    attached = head.start("python", "sweep.py", "--redo")
    attached.wait_for("It keeps the options")

    script.write_text(script.read_text().replace('["adder"]', '["adder", "second"]'))
    edited = head.start("python", "sweep.py")
    edited.wait_for("2 of 2 cells to run")
    assert "Stopped, since" in attached.finish(status=1)
    HOLD.unlink()
    edited.finish()
    cells = json.loads(head.call("foldsweep", "status", "sweep.py", "--json"))["cells"]
    assert [(c["model"], c["metrics"]["total"], c["metrics"]["resumed_at"]) for c in cells] == [
        ("adder", 440, 2),
        ("second", 440, 0),
    ]


@isolated
def test_a_study_goes_from_a_laptop_to_a_worker_and_is_read_back_without_its_dataset(tmp_path):
    with mock_aws() as aws:
        head, laptop = Machine(tmp_path, "head", **aws.keys_of("head")), Machine(tmp_path, "laptop")
        head.start_head("--num-cpus=0")
        worker = Machine(tmp_path, "worker", **aws.keys_of("worker")).join()
        write_pairs(laptop.disk / "clinic", 8)
        for machine in (laptop, head):
            (machine.disk / "sweep.py").write_text(STUDY)
        laptop.call("foldsweep", "push", "sweep.py")
        shutil.rmtree(laptop.disk / "clinic")

        assert "gan/resnet: it trains on clinic" in head.call("python", "sweep.py", "--doctor")
        assert {key.split("/")[1] for key in aws.objects()} == {"format.json", "inputs", "pushed", "sweeps"}
        head.call("python", "sweep.py")
        for machine in (head, worker):
            machine.power_off()
        assert not aws.refused

        made = aws.objects()["foldsweep/sweeps/study/report/index.html"]
        aws.calls.clear()
        assert "gpu0 of worker" in laptop.call("foldsweep", "logs", "sweep.py", "fold=1")
        laptop.call("foldsweep", "report", "sweep.py", "--out", "report")
        assert len((laptop.disk / "report/results.csv").read_text().splitlines()) == 3
        assert (laptop.disk / "report/index.html").read_bytes() == made
        ui = laptop.start("foldsweep", "ui", "sweep.py")
        ui.wait_until(lambda: answers("http://127.0.0.1:5000/health"))
        client, runs = cell_runs("http://127.0.0.1:5000", "study")
        assert [len(client.get_metric_history(run.info.run_id, "loss")) for run in runs] == [2, 2]
        assert not [key for _, _, key in aws.calls if "/pushed/" in key or "/inputs/arrays" in key]
