"""Both studies in one sweep, through to the report and to MLflow's UI in a real browser."""

import json
import shutil

import pandas as pd
import pytest

import orchestrator
from tests.orchestrator.aggregate.viewers import find_chromium
from tests.services import Project, answers, free_port, kill_tree, wait_until
from workloads.data.generated import write_pairs

SWEEP = """
name: both
datasets: {clinic: clinic.zip, other: other}
grids:
  - workload: gan
    models: {model: "my_model:build", name: mine}
    datasets: [clinic, busi]
    folds: 2
    params: {epochs: 2, image_size: 64, batch_size: 4}
  - workload: ugi
    models: [{model: "my_model:build", name: mine}, resnet-unet]
    datasets: [clinic]
    params: {epochs: 2, image_size: 64, weights: no-weights-yet}
    transfer: {clinic: other}
    metrics: [hd95]
"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("both"))
    project.call("init", "own-model")
    write_pairs(project.folder / "clinic", 20)
    write_pairs(project.folder / "other", 10, seed=1)
    shutil.make_archive(project.folder / "clinic", "zip", project.folder, "clinic")
    (project.folder / "no-weights-yet").mkdir()
    project.write("sweep.yaml", SWEEP)
    project.printed = project.call("run", "sweep.yaml", status=1)
    yield project
    project.close()


def test_missing_data_or_weights_block_only_their_own_cells(both):
    for cell in both.cells():
        expected = (
            "http"
            if cell["dataset"] == "busi"
            else "has no weights"
            if cell["model"] == "resnet-unet"
            else None
        )
        assert cell["state"] == ("blocked" if expected else "done"), cell
        assert expected is None or expected in both.printed


def test_the_results_hold_transfer_and_extra_metrics(both):
    results = orchestrator.results(both.folder / "sweep.yaml")
    assert list(zip(results.workload, results.eval_dataset, strict=True)) == [
        *[("gan", "clinic")] * 2,
        ("ugi", "clinic"),
        ("ugi", "other"),
    ]
    assert list(results["hd95"].notna()) == [False, False, True, True]
    report = both.folder / "runs/sweeps/both/report"
    assert list(pd.read_csv(report / "results.csv")["fg_iou"]) == pytest.approx(list(results["fg_iou"]))
    assert len(pd.read_csv(report / "grr.csv")) >= 1


def test_predict_uses_a_finished_cell(both):
    both.call(
        "predict", "sweep.yaml", "other/images", "--cell", "workload=gan,dataset=clinic", "--out", "new"
    )
    assert len(list(both.folder.glob("new/masks/*.png"))) == 10


def test_mlflows_ui_lists_and_compares_runs_and_opens_an_image(both):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = find_chromium()
    port = free_port()
    server, address = both.start("ui", "sweep.yaml", "--port", port), f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: answers(f"{address}/health"), 300)
        from mlflow import MlflowClient

        client = MlflowClient(address)
        experiment = client.get_experiment_by_name("both").experiment_id
        first, second = (
            run.info.run_id for run in client.search_runs([experiment], "params.workload = 'gan'")
        )
        picture = client.list_artifacts(first, "samples")[0].path
        with playwright.sync_playwright() as driver:
            loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            page = driver.chromium.launch(executable_path=chromium, args=[loopback_only]).new_page()
            page.set_default_timeout(120_000)
            page.set_viewport_size({"width": 1600, "height": 1000})
            page.goto(f"{address}/#/experiments/{experiment}/runs")
            page.get_by_text("gan/mine/clinic/fold1/seed0").first.wait_for()
            page.goto(
                f"{address}/#/compare-runs?runs={json.dumps([first, second])}&experiments={json.dumps([experiment])}"
            )
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            page.get_by_role("row").filter(has_text="fg_iou").first.wait_for()
            page.goto(f"{address}/#/experiments/{experiment}/runs/{first}/artifacts/{picture}")
            page.wait_for_function(
                "[...document.querySelectorAll('img[src^=blob]')].some(i => i.naturalWidth >= 64)"
            )
    finally:
        kill_tree(server.pid)
        server.communicate()
