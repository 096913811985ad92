"""`foldsweep run` as a real process, with embedded Ray and MLflow."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from orchestrator.planning.measurements import Measurements
from orchestrator.store.places import open_blobs
from tests.services import Project, cell_runs, marked_processes, wait_until

WORKLOAD = """
import os, random, time
from pathlib import Path

def train(cell, run):
    print("training", cell.model)
    if Path(f"broken-{cell.model}").exists():
        raise RuntimeError("this model is broken")
    state = run.restore() or {"epoch": 0, "score": 0.0}
    score = state["score"]
    for epoch in range(state["epoch"] + 1, cell.params["epochs"] + 1):
        score += random.random()
        with open("epochs.txt", "a") as trained:
            print(cell.model, cell.fold, epoch, file=trained)
        run.log(epoch, {"loss": 1 / epoch, "dice@0.5": score})
        run.checkpoint({"epoch": epoch, "score": score})
        while epoch >= 3 and Path(f"hold-{cell.model}").exists() and not run.stopping:
            Path(f"held-{cell.model}-{cell.fold}").touch()
            time.sleep(0.05)
    (run.artifacts / "note.txt").write_text(cell.model)
    return {"score": score, "loss": 0.25}
"""


def write_sweep(project, models="[a, b]", epochs=5):
    grid = f"{{workload: 'fit:train', models: {models}, datasets: d, folds: 2, params: {{epochs: {epochs}}}}}"
    project.write("sweep.yaml", f"name: trial\ncheckpoint_every: 0\ngrids: [{grid}]\n")


def by_cell(project, field):
    return {(cell["model"], cell["fold"]): cell[field] for cell in project.cells()}


def mlflow_runs(project):
    return cell_runs(f"sqlite:///{project.folder}/runs/mlflow/mlflow.db", "trial")


def assert_nothing_is_left_running(project):
    wait_until(lambda: not marked_processes(project.mark), 30, "every process to end")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A sweep that was stopped, killed and failed on its way to the end, with what each run printed."""
    project = Project(tmp_path_factory.mktemp("finished"))
    project.write("fit.py", WORKLOAD)
    write_sweep(project)
    project.write("hold-b", "")
    try:
        driver = project.start("run", "sweep.yaml")
        wait_until(lambda: (project.folder / "held-b-0").exists())
        wait_until(lambda: Counter(by_cell(project, "state").values())["done"] == 2)
        wait_until(lambda: Measurements.load(open_blobs(str(project.folder / "runs"))).speed)
        project.listening = {
            connection.laddr.ip
            for process in marked_processes(project.mark)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        project.commands = [" ".join(process.cmdline()) for process in marked_processes(project.mark)]
        project.states_midway = by_cell(project, "state")
        driver.kill()
        driver.communicate()
        assert_nothing_is_left_running(project)
        project.states_after_kill = by_cell(project, "state")

        (project.folder / "held-b-0").unlink()
        terminal, screen = pty.openpty()
        driver = project.start("run", "sweep.yaml", stdout=screen, stderr=screen, start_new_session=True)
        os.close(screen)
        project.screen = read_until(terminal, r"epoch \d/5")
        wait_until(lambda: (project.folder / "held-b-0").exists())
        os.killpg(driver.pid, signal.SIGINT)  # as Ctrl-C does
        project.screen += read_until(terminal, "goes on from the checkpoints")
        assert driver.wait() == 1
        os.close(terminal)
        assert_nothing_is_left_running(project)

        (project.folder / "hold-b").unlink()
        project.write("broken-c", "")
        write_sweep(project, "[a, b, c]")
        project.failing_run = project.call("run", "sweep.yaml", status=1)
        project.cells_after_failure = project.cells()
        project.log_of_failure = project.call("logs", "sweep.yaml", "fit_train/c/d/fold1/seed0")
        (project.folder / "broken-c").unlink()
        project.last_run = project.call("run", "sweep.yaml")
        assert_nothing_is_left_running(project)
        yield project
    finally:
        project.close()


@pytest.fixture
def copy(finished, tmp_path):
    project = Project(shutil.copytree(finished.folder, tmp_path / "moved"))
    yield project
    project.close()


def read_until(terminal, pattern):
    text = ""
    while not re.search(pattern, text):
        text += os.read(terminal, 65536).decode(errors="replace")
    return text


def test_embedded_ray_listens_on_loopback_alone_and_starts_no_api_server(finished):
    assert finished.listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert any("gcs_server" in command for command in finished.commands)
    assert not any(
        "dashboard/dashboard.py" in command for command in finished.commands
    )  # it probes for clouds


def test_status_tells_running_cells_from_those_of_a_dead_driver(finished):
    assert (finished.states_midway["a", 0], finished.states_midway["b", 0]) == ("done", "running")
    assert (finished.states_after_kill["a", 0], finished.states_after_kill["b", 0]) == ("done", "pending")


def test_a_terminal_shows_live_progress_and_the_stop(finished):
    assert re.search(r"2 done.*running", finished.screen)
    assert "Cells have 30 s to checkpoint" in finished.screen


def test_interruptions_redo_no_finished_cell_and_change_no_result(finished):
    attempts, metrics = by_cell(finished, "attempts"), by_cell(finished, "metrics")
    assert (attempts["a", 0], attempts["a", 1], attempts["b", 0]) == (1, 1, 3)
    assert all(metrics["a", fold] == metrics["b", fold] == metrics["c", fold] for fold in (0, 1))
    assert metrics["a", 0] != metrics["a", 1]
    trained = Counter((finished.folder / "epochs.txt").read_text().splitlines())
    assert (len(trained), trained["b 0 1"], trained["b 0 2"]) == (30, 1, 1)


def test_a_failure_stays_in_its_cell_and_is_shown_with_its_log(finished):
    failed = [cell for cell in finished.cells_after_failure if cell["state"] != "done"]
    assert [(cell["model"], cell["state"], cell["attempts"]) for cell in failed] == [("c", "failed", 2)] * 2
    assert (
        "fit_train/c/d/fold0/seed0 failed twice: RuntimeError: this model is broken" in finished.failing_run
    )
    assert "Log:  foldsweep logs sweep.yaml fit_train/c/d/fold0/seed0" in finished.failing_run
    assert finished.log_of_failure.count('raise RuntimeError("this model is broken")') == 2
    assert "\x1b" not in finished.failing_run


def test_the_last_run_does_only_what_is_left_and_ends_in_tables(finished):
    assert "2 of 6 cells to run" in finished.last_run
    assert "±" in finished.last_run
    assert (finished.folder / "runs/sweeps/trial/report/index.html").exists()
    assert not list(finished.folder.glob("runs/cells/**/checkpoints/*"))


def test_a_run_with_nothing_to_do_starts_neither_ray_nor_mlflow(finished):
    script = """
import sys, orchestrator
started = []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
assert orchestrator.run("sweep.yaml") == 0
assert not started and not {"ray", "mlflow", "torch", "pandas"} & set(sys.modules)
print(len(orchestrator.results("sweep.yaml")), "rows")
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=finished.folder, capture_output=True, text=True
    )
    assert "nothing to run" in printed.stdout, printed.stderr
    assert printed.stdout.endswith("6 rows\n")


@pytest.mark.parametrize("mishap", ["moved", "deleted"])
def test_mlflow_has_one_whole_run_a_cell_even_after_a_mishap(copy, mishap):
    if mishap == "deleted":
        shutil.rmtree(copy.folder / "runs/mlflow")
    copy.call("run", "sweep.yaml")
    client, runs = mlflow_runs(copy)
    cells = {cell["id"]: cell for cell in copy.cells()}
    assert sorted(run.data.tags["foldsweep.cell"] for run in runs) == sorted(cells)
    for run in runs:
        cell = cells[run.data.tags["foldsweep.cell"]]
        assert run.info.status == "FINISHED"
        assert all(run.data.params[name] == str(cell[name]) for name in ("model", "dataset", "fold", "seed"))
        assert (run.data.metrics["score"], run.data.metrics["final_loss"]) == (cell["metrics"]["score"], 0.25)
        assert sorted(m.step for m in client.get_metric_history(run.info.run_id, "dice_0.5")) == [
            1,
            2,
            3,
            4,
            5,
        ]
        assert run.info.artifact_uri.startswith(copy.folder.as_uri())
        assert "note.txt" in [file.path for file in client.list_artifacts(run.info.run_id)]


def test_plan_says_which_field_changed_and_how_long_it_will_take(copy):
    write_sweep(copy, "[a, new]", epochs=6)
    planned = json.loads(copy.call("plan", "sweep.yaml", "--json", "--price", "2"))
    assert {cell["model"]: cell["reason"] for cell in planned["cells"]} == {
        "a": "changed: epochs 5 -> 6",
        "new": "new",
    }
    assert planned["estimate"]["cost"] == 2 * planned["estimate"]["device_hours"] > 0


def test_changed_code_needs_an_answer_and_an_old_result_stays_until_it_is_replaced(copy):
    before = by_cell(copy, "metrics")
    copy.write("fit.py", WORKLOAD.replace('"loss": 0.25', '"loss": 0.5'))
    assert re.search(r"fit.py.*6 cells(.|\n)*--keep.*--redo", copy.call("run", "sweep.yaml", status=2))
    copy.call("run", "sweep.yaml", "--keep")
    copy.call("run", "sweep.yaml")

    copy.write("broken-a", "")
    copy.call("run", "sweep.yaml", "--redo", "--debug", "--only", "model=a,fold=0", status=1)
    assert (by_cell(copy, "state")["a", 0], by_cell(copy, "metrics")) == ("failed", before)
    (copy.folder / "broken-a").unlink()
    assert "training a" in copy.call("run", "sweep.yaml", "--debug")
    assert by_cell(copy, "metrics") == before | {("a", 0): before["a", 0] | {"loss": 0.5}}
    assert sorted(run.data.metrics["final_loss"] for run in mlflow_runs(copy)[1]) == [0.25] * 5 + [0.5]

    assert "replaced by --redo" in copy.call("clean", "sweep.yaml")
    assert len(list(copy.folder.glob("runs/cells/**/note.txt"))) == 6


def test_clean_deletes_results_only_when_asked_and_only_those_that_no_sweep_lists(copy):
    write_sweep(copy, "[a, b]")
    copy.call("run", "sweep.yaml")
    for arguments, left in [([], 6), (["--outdated", "--dry-run"], 6), (["--outdated"], 4)]:
        copy.call("clean", "sweep.yaml", *arguments)
        assert len(list(copy.folder.glob("runs/cells/**/note.txt"))) == left
    write_sweep(copy, "[a, b, c]")
    assert Counter(by_cell(copy, "state").values()) == {"done": 4, "pending": 2}


def test_a_second_run_follows_the_first_and_stop_ends_it(copy):
    write_sweep(copy, "[e]")
    copy.write("hold-e", "")
    first = copy.start("run", "sweep.yaml")
    wait_until(lambda: (copy.folder / "held-e-0").exists())
    second = copy.start("run", "sweep.yaml")
    assert f"(process {first.pid}). Following it" in second.stdout.readline()
    assert "Stopped" in copy.call("stop", "sweep.yaml")
    assert (first.wait(), second.wait(60)) == (1, 1)  # the follower must not undo the stop
    assert by_cell(copy, "attempts")["e", 0] == 1
    assert_nothing_is_left_running(copy)
