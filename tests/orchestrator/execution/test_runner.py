"""The runner with real processes and a real folder store, on the CPU and, where there is one, a GPU."""

import json
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from orchestrator.contract import Cell
from orchestrator.execution.job import Job
from orchestrator.execution.runner import DeviceRunner
from orchestrator.store.checkpoints import committed_checkpoints
from orchestrator.store.ledger import Ledger, write_record
from orchestrator.store.places import open_blobs
from orchestrator.store.records import AttemptId
from tests.services import wait_until


@pytest.fixture(scope="module", params=[None, pytest.param("0", marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def runner(request):
    runner = DeviceRunner(request.param)
    yield runner
    runner.close()


def make_job(store, function, model="m", *, params=None, **options):
    cell = Cell(id=f"probe/{model}-{uuid4().hex[:16]}", model=model, params=params or {})
    return Job(cell, str(store), f"probes:{function}", code_folders=(str(Path(__file__).parent),), **options)


def ending(runner):
    return wait_until(lambda: runner.poll(1).ended)[0]


def finish(runner, job):
    runner.start(job)
    return ending(runner)


def stop_midway(runner, job):
    runner.start(job)
    wait_until(lambda: runner.poll(0).usage[job.cell.id].checkpoints >= 3)
    runner.stop(job.cell.id)
    assert ending(runner).ending == "stopped"


def outcome(job):
    result = Ledger(open_blobs(job.store)).history(job.cell.id).generations[0].result
    folder = Path(job.store, AttemptId(job.cell.id, 0, result["attempt"]).folder)
    curves = [(point["step"], point["metrics"]) for point in json.loads((folder / "curves.json").read_text())]
    return result["metrics"], curves, (folder / "artifacts/trail.txt").read_text()


def log(job, number=1):
    return Path(job.store, AttemptId(job.cell.id, 0, number).folder, "log.txt").read_text()


@pytest.mark.parametrize("damage", ["none", "state", "manifest", "artifact"])
def test_a_stopped_cell_resumes_to_the_bit_even_past_a_damaged_checkpoint(runner, tmp_path, damage):
    straight = make_job(tmp_path, "walk", params={"steps": 30})
    assert finish(runner, straight).ending == "done"
    job = make_job(tmp_path, "walk", params={"steps": 30, "pause": 0.1}, checkpoint_every=0)
    stop_midway(runner, job)
    newest, _older = committed_checkpoints(open_blobs(job.store), job.cell.id, 0)
    keys = {
        "state": newest.state_key,
        "manifest": newest.manifest_key,
        "artifact": newest.artifact_key("trail.txt"),
    }
    if damage in keys:
        (tmp_path / keys[damage]).write_bytes((tmp_path / keys[damage]).read_bytes()[:-9])

    assert finish(runner, replace(job, cell=replace(job.cell, params={"steps": 30}))).ending == "done"
    assert outcome(job) == outcome(straight)
    assert f"at step {newest.points[-1 if damage == 'none' else -2].step}\n" in log(job, 2)
    assert not list(committed_checkpoints(open_blobs(job.store), job.cell.id, 0))


@pytest.mark.parametrize(
    ("model", "cause", "error", "logged"),
    [
        ("raise", "error", "ValueError: no good", "in misbehave"),
        ("segfault", "error", "SIGSEGV", "in misbehave"),
        ("exit", "error", "status 3", "status 3"),
        ("killed", "lost", "SIGKILL", "SIGKILL"),
        ("nan", "error", "train_loss is not finite", "in misbehave"),
        ("gpu_memory", "gpu_memory", "out of memory", "in misbehave"),
        ("host_memory", "host_memory", "allocate memory", "in misbehave"),
        ("full_disk", "store", "No space left", "in misbehave"),
        ("bad_state", "error", "state['parts'][0] is a Linear", "in misbehave"),
        ("no_metrics", "error", "must be a dict of numbers, not NoneType", "Traceback"),
    ],
)
def test_each_failure_is_told_by_its_cause(runner, tmp_path, model, cause, error, logged):
    job = make_job(tmp_path, "misbehave", model)
    ended = finish(runner, job)
    assert ended.ending == cause
    assert error in ended.error
    assert "about to misbehave" in log(job)
    assert logged in log(job)


def test_a_stalled_cell_is_ended_with_its_stack_and_its_children(runner, tmp_path):
    job = make_job(tmp_path, "misbehave", "hang", params={"pids": str(tmp_path / "pids")}, stall_after=2)
    assert "no progress for 2 s" in finish(runner, job).error
    assert "in misbehave" in log(job)
    for pid in map(int, (tmp_path / "pids").read_text().split()):
        wait_until(lambda pid=pid: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", 10)


def test_a_cell_that_never_checkpoints_is_ended_when_its_time_is_up(runner, tmp_path):
    job = make_job(tmp_path, "misbehave", "hang", params={"pids": str(tmp_path / "pids")})
    runner.start(job)
    wait_until((tmp_path / "pids").exists)
    runner.stop(job.cell.id, seconds=0.5)
    assert ending(runner).ending == "stopped"


def test_a_superseded_attempt_cannot_write_the_result(runner, tmp_path):
    job = make_job(tmp_path, "wait", params={"until": str(tmp_path / "claimed")})
    runner.start(job)
    wait_until(lambda: runner.poll(0).recorded)
    write_record(open_blobs(job.store), AttemptId(job.cell.id, 0, 2).record("claim"), {})
    (tmp_path / "claimed").touch()
    assert ending(runner).ending == "stopped"
    assert Ledger(open_blobs(job.store)).history(job.cell.id).generations[0].result is None


def test_a_finished_cell_is_not_run_twice(runner, tmp_path):
    job = make_job(tmp_path, "walk", params={"steps": 1})
    assert [finish(runner, job).ending for _ in range(2)] == ["done", "done"]
    assert list(Ledger(open_blobs(job.store)).history(job.cell.id).generations[0].claims) == [1]


def test_a_cell_past_its_share_is_ended_before_the_host_runs_out(tmp_path):
    crowded = DeviceRunner(None, memory_share=lambda: 0.93)
    params = {"steps": 5, "pause": 0.1}
    assert finish(crowded, make_job(tmp_path, "walk", params=params, host_memory=1)).ending == "host_memory"
    assert finish(crowded, make_job(tmp_path, "walk", params=params, host_memory=2**34)).ending == "done"


@pytest.mark.gpu
def test_a_gpu_cell_reports_its_memory(tmp_path):
    runner = DeviceRunner("0")
    try:
        assert runner.info.memory > 2**31
        ended = finish(runner, make_job(tmp_path, "walk", params={"steps": 3}))
        assert 2**28 < ended.usage.gpu_memory < 2**31
    finally:
        runner.close()
