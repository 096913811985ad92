"""Hurts a running sweep at seeded random moments. It must end exactly as an undisturbed one does.

FOLDSWEEP_FAULTS sets how many faults, FOLDSWEEP_SEED their seed, and FOLDSWEEP_TEST_S3 the S3 server.
"""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack, closing
from types import SimpleNamespace
from uuid import uuid4

import pytest

from orchestrator.planning.reading import read_sweep
from orchestrator.scheduling.inspection import view_sweep
from orchestrator.store.places import open_blobs
from tests.chaos.faults import Faults
from tests.chaos.rig import Disk, Wire, ray_nodes
from tests.services import cell_runs, marked_processes, mlflow_server, wait_until
from workloads.data.generated import write_pairs

FAULTS = int(os.environ.get("FOLDSWEEP_FAULTS", "7"))
OWN_CODE = """
import random, time
import numpy as np, torch
from torch import nn

def build(classes, image_size):
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(0.1)]
    return nn.Sequential(*layers, nn.Conv2d(8, classes, 1))

def train(cell, run):
    state = run.restore() or {"epoch": 0, "walk": torch.zeros(())}
    walk = state["walk"]
    for epoch in range(state["epoch"] + 1, cell.params["epochs"] + 1):
        walk += torch.rand(()) + random.random() + np.random.rand()
        time.sleep(0.25)
        with (run.artifacts / "trail.txt").open("a") as trail:
            print(walk.item(), file=trail)
        run.log(epoch, {"walk": walk})
        run.checkpoint({"epoch": epoch, "walk": walk})
    return {"distance": walk}
"""
SWEEP = """
name: {name}
store: {store}
tracking: {tracking}
retries: 0  # no fault may cost one
checkpoint_every: 1
datasets: {{blobs: data}}
grids:
  - {{workload: gan, models: 'own:build', datasets: blobs, folds: 2, params: {{epochs: 6, image_size: 64}}}}
  - {{workload: ugi, models: 'own:build', datasets: blobs, seeds: 2, params: {{epochs: 40, image_size: 64}}}}
  - {{workload: 'own:train', models: walker, datasets: blobs, folds: 2, params: {{epochs: 40}}}}
"""


@pytest.fixture
def rig(project, bucket, s3_endpoint, tmp_path):
    write_pairs(project.folder / "data", 16)
    project.write("own.py", OWN_CODE)
    with ExitStack() as stack:
        rig = SimpleNamespace(project=project, bucket=bucket, workers_mark=uuid4().hex, driver=None)
        rig.tracker = stack.enter_context(mlflow_server(tmp_path))
        rig.store_wire, rig.tracker_wire = Wire(s3_endpoint), Wire(rig.tracker)
        rig.disk = stack.enter_context(closing(Disk(tmp_path / "workers-disk")))
        wired = {"AWS_ENDPOINT_URL": rig.store_wire.url}
        project.env |= wired | {"RAY_AUTH_MODE": "disabled"}
        workers = wired | {"FOLDSWEEP_CACHE": str(rig.disk.folder), "FOLDSWEEP_TEST_MARK": rig.workers_mark}
        rig.nodes = stack.enter_context(ray_nodes(workers, workers=2))
        yield rig


def run_to_the_end(rig, name, harm=lambda: None):
    """Calls `harm` while cells run, and starts the driver again if that has ended it."""
    store = f"{rig.bucket}/{name}"
    file = rig.project.write(
        "sweep.yaml", SWEEP.format(name=name, store=store, tracking=rig.tracker_wire.url)
    )
    rig.blobs = open_blobs(store)
    log = rig.project.folder / f"{name}.txt"
    with log.open("a") as output:
        while True:
            rig.driver = rig.project.start("run", file, "--address", rig.nodes.address, stdout=output)
            while rig.driver.poll() is None:
                harm()
                time.sleep(0.1)
            if rig.driver.returncode != -9:
                break
    assert rig.driver.returncode == 0, log.read_text()
    if "MLflow is behind" in log.read_text():  # it may have been cut as the run ended
        rig.project.call("run", file, "--address", rig.nodes.address)
    return view_sweep(read_sweep(file))


def science(view):
    """Every number and file that a cell ends with, apart from how long it took."""
    found = {}
    for cell in view.listed():
        outcome = view.outcome(cell)
        files = [name for name in outcome.stored.artifact_sizes() if name.endswith((".safetensors", ".txt"))]
        found[cell.id] = (
            outcome.state,
            repr({name: value for name, value in outcome.metrics.items() if name != "train_seconds"}),
            repr([(point.step, point.metrics) for point in outcome.stored.curves()]),
            {name: hash(outcome.stored.artifact(name).read_bytes()) for name in files},
        )
    return found


def assert_each_cell_finished_once(view):
    for cell in view.listed():
        generation = view.current(cell).generation
        assert generation.result["attempt"] == generation.last, generation.attempts()
        assert not generation.verdicts


def assert_mlflow_mirrors(view, tracker, name):
    client, runs = cell_runs(tracker, name)
    assert sorted(run.data.tags["foldsweep.cell"] for run in runs) == sorted(view.cells)
    for run in runs:
        curves = view.stored(view.cells[run.data.tags["foldsweep.cell"]]).curves()
        assert run.info.status == "FINISHED"
        for key in curves[0].metrics:
            mirrored = sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, key))
            assert repr(mirrored) == repr([(p.step, p.metrics[key]) for p in curves if key in p.metrics])


@pytest.mark.timeout(900 + 30 * FAULTS)
def test_faults_change_no_result(rig):
    expected = science(run_to_the_end(rig, "calm"))
    assert [state for state, *_ in expected.values()] == ["done"] * 6
    rng = random.Random(int(os.environ.get("FOLDSWEEP_SEED", "0")))
    faults, done = Faults(rng, rig), Counter()
    kinds, weights = zip(*faults.weights.items(), strict=True)
    planned = [*rng.choices(kinds, weights, k=FAULTS), *kinds][
        -FAULTS:
    ]  # taken from the end: each kind first

    def harm():
        if planned and faults.attempts():
            time.sleep(rng.uniform(0, 2))
            if rig.driver.poll() is None and planned[-1]():
                done[planned.pop().__name__] += 1

    while planned:
        name = f"storm-{done.total()}-{uuid4().hex[:4]}"
        view = run_to_the_end(rig, name, harm)
        assert science(view) == expected
        assert_each_cell_finished_once(view)
        assert_mlflow_mirrors(view, rig.tracker, name)
        endings = Counter(
            each.ending or "cut off" for c in view.listed() for each in view.stored(c).attempts()
        )
        print(f"identical after {done.total()} faults {dict(done)}; attempts in this sweep: {dict(endings)}")
        rig.blobs.delete(f"cells/{key}" for key in rig.blobs.keys("cells"))
    wait_until(lambda: not faults.attempts() and not marked_processes(rig.project.mark), 30, "all to end")
