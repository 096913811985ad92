"""`foldsweep search` as a real process, on real Ray and MLflow."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from orchestrator.planning.reading import read_sweep
from orchestrator.scheduling.inspection import view_sweep
from orchestrator.search.trials import plan_search
from tests.services import wait_until
from workloads.data.generated import write_pairs

# Validation likes lr near 0.1 for `small` and 0.7 for `large`. What is returned prefers the opposite.
FUNCTION = """
    import math, os, time

    def train(cell, run):
        lr, epochs = cell.params["lr"], cell.params["epochs"]
        miss = abs(lr - {"small": 0.1, "large": 0.7}[cell.model])
        if os.environ.get("BREAK") == str(lr):
            raise RuntimeError("broken on purpose")
        for epoch in range((run.restore() or {"epoch": 0})["epoch"] + 1, epochs + 1):
            time.sleep(float(os.environ.get("PAUSE", 0)) * (miss > 0.3))
            name = os.environ.get("CURVE", "val_accuracy")
            run.log(epoch, {name: epoch / epochs - miss, "loss": math.inf if lr > 5 else miss})
            run.checkpoint({"epoch": epoch})
            if lr == 2 and epoch == 1:  # drawn last and scoring worst, it is sure to be stopped here
                for _ in range(10 * int(os.environ.get("AWAIT_STOP", 0))):
                    run.progress(epoch, epochs)
                    time.sleep(0.1)
        return {"accuracy": miss, "lr": lr}
"""
SWEEP = """\
    # My comparison
    name: tiny
    grids:
      - workload: work:train   # beside this file
        models: [small, large]
        datasets: [toy]
        params: {epochs: 30, lr: 0.5}
        primary_metric: accuracy
        search:
          validated: true
          trials: 4
          grace_period: 1
          space:
            lr: {choice: [0.1, 0.7, 2.0, 9.0]}
"""
WINNERS = {("small", "toy", 0): {"lr": 0.1}, ("large", "toy", 0): {"lr": 0.7}}


@pytest.fixture
def project(project):
    project.write("work.py", FUNCTION)
    project.write("sweep.yaml", SWEEP)
    return project


def winners(project, name="sweep.tuned.yaml"):
    overrides = read_sweep(project.folder / name).grids[0].overrides
    return {(each.model, each.dataset, each.fold): each.params for each in overrides}


def trials(project):
    plan, _ = plan_search(read_sweep(project.folder / "sweep.yaml"))
    view = view_sweep(plan.sweep, plan)
    return {(cell.model, cell.params["lr"]): view.outcome(cell) for cell in plan.cells}


def test_a_search_stops_poor_trials_and_writes_the_validation_winners(project, foldsweep):
    sweep = project.folder / "sweep.yaml"
    project.env["AWAIT_STOP"] = "120"
    before = sweep.read_text(), foldsweep("status", sweep, "--json")
    project.call("search", "sweep.yaml")
    assert winners(project) == WINNERS
    outcomes = trials(project)
    assert {outcome.notes["trial"] for outcome in outcomes.values()} == {"finished", "stopped", "diverged"}
    for outcome in outcomes.values():
        assert "accuracy" not in outcome.metrics
        assert (len(outcome.stored.curves()) == 30) == (outcome.notes["trial"] == "finished")
    with closing(sqlite3.connect(project.folder / "runs/mlflow/mlflow.db")) as database:
        runs = database.execute("SELECT e.name, status FROM runs JOIN experiments e USING (experiment_id)")
        assert runs.fetchall() == [("tiny (search)", "FINISHED")] * 8

    written = (project.folder / "sweep.tuned.yaml").read_text()
    assert "to run" not in foldsweep("search", sweep)
    assert (project.folder / "sweep.tuned.yaml").read_text() == written
    assert (sweep.read_text(), foldsweep("status", sweep, "--json")) == before
    assert not (project.folder / "runs/sweeps/tiny").exists()

    foldsweep("clean", sweep)
    assert {outcome.state for outcome in trials(project).values()} == {"done"}
    foldsweep("clean", sweep, "--outdated")
    assert {outcome.state for outcome in trials(project).values()} == {"pending"}
    assert not [path for path in project.folder.glob("runs/cells/**/*") if path.is_file()]


@pytest.mark.slow
def test_a_stopped_search_resumes_beside_a_finished_sweep_and_its_file_runs(project):
    project.call("run", "sweep.yaml")
    own = project.folder / "runs/sweeps/tiny"
    published = {path: path.read_bytes() for path in own.rglob("*") if path.is_file()}
    project.env["PAUSE"] = "0.5"
    search = project.start("search", "sweep.yaml")
    wait_until(lambda: any(outcome.state == "running" for outcome in trials(project).values()))
    assert "Stopped" in project.call("stop", "sweep.yaml")
    assert search.wait() == 1
    assert not (project.folder / "sweep.tuned.yaml").exists()
    project.env["PAUSE"] = "0"
    project.call("search", "sweep.yaml")
    assert winners(project) == WINNERS
    project.call("run", "sweep.tuned.yaml")
    assert {cell["model"]: cell["metrics"]["lr"] for cell in project.cells("sweep.tuned.yaml")} == {
        "small": 0.1,
        "large": 0.7,
    }
    assert {path: path.read_bytes() for path in own.rglob("*") if path.is_file()} == published
    assert len(json.loads(gzip.decompress(published[own / "plan.json.gz"]))["cells"]) == 2


@pytest.mark.slow
def test_trials_stopped_under_other_rules_run_again_when_they_are_wanted(project):
    project.env["AWAIT_STOP"] = "120"
    project.call("search", "sweep.yaml")
    assert any(outcome.notes["trial"] == "stopped" for outcome in trials(project).values())
    project.write("sweep.yaml", SWEEP.replace("grace_period: 1", "grace_period: 31"))
    del project.env["AWAIT_STOP"]
    project.call("search", "sweep.yaml")
    assert {outcome.notes["trial"] for outcome in trials(project).values()} == {"finished", "diverged"}
    assert winners(project) == WINNERS


@pytest.mark.slow
def test_a_failed_trial_is_named_has_a_log_and_is_tried_by_the_next_search(project):
    project.env["BREAK"] = "0.1"
    said = project.call("search", "sweep.yaml", status=1)
    assert "1 of which failed" in (project.folder / "sweep.tuned.yaml").read_text()
    failed = trials(project)["small", 0.1].cell.id
    assert f"foldsweep logs sweep.yaml {failed}" in said
    assert "broken on purpose" in project.call("logs", "sweep.yaml", failed)
    del project.env["BREAK"]
    project.call("search", "sweep.yaml")
    assert winners(project) == WINNERS


@pytest.mark.slow
def test_a_function_that_logs_no_validation_score_ends_the_search(project):
    project.env["CURVE"] = "accuracy"
    said = project.call("search", "sweep.yaml", status=1)
    assert "scored only on `val_accuracy`" in said
    assert not (project.folder / "sweep.tuned.yaml").exists()


@pytest.mark.slow
def test_both_studies_are_searched_on_validation_data(project):
    write_pairs(project.folder / "data", 12)
    grid = """
          - workload: {}
            models: [{}]
            datasets: [own]
            folds: 1
            params: {{epochs: 2, image_size: 64, weights: none, batch_size: 4}}
            search: {{trials: 2, space: {{LR: "loguniform(1e-5, 1e-3)"}}}}"""
    head = "\n        name: studies\n        datasets: {own: {path: data, layout: pairs}}\n        grids:"
    project.write("sweep.yaml", head + grid.format("gan", "unet") + grid.format("ugi", "segformer"))
    project.call("search", "sweep.yaml")
    outcomes = trials(project)
    assert len(outcomes) == 4
    for outcome in outcomes.values():
        assert outcome.notes["n_val"] > 0
        assert not [name for point in outcome.stored.curves() for name in point.metrics if "test" in name]
    for tuned in read_sweep(project.folder / "sweep.tuned.yaml").grids:
        assert (tuned.overrides[0].model, tuned.overrides[0].params["lr"]) in outcomes


@pytest.mark.slow
def test_the_manuals_example_runs(project):
    project.write_examples("docs/search.md")
    print(project.call("search", "digits.yaml"))
    assert len(winners(project, "digits.tuned.yaml")) == 4
    project.call("run", "digits.tuned.yaml")
    assert min(cell["metrics"]["accuracy"] for cell in project.cells("digits.tuned.yaml")) > 0.9


@pytest.mark.slow
def test_trials_are_stopped_through_an_s3_store_too(project, bucket):
    project.write("sweep.yaml", f"    store: {bucket}\n{SWEEP}")
    project.env["AWAIT_STOP"] = "120"
    project.call("search", "sweep.yaml")
    assert winners(project) == WINNERS
    assert "stopped" in {outcome.notes["trial"] for outcome in trials(project).values()}
