"""A head that runs no cells, and workers that come and go. Their GPUs are simulated."""

import json
import shutil
import time

import pytest

from orchestrator.store.s3 import S3Blobs
from tests.cluster.aws import STORE, mock_aws
from tests.cluster.machines import HEAD, HOME, Machine, isolated
from tests.cluster.metadata import metadata_service
from tests.cluster.project import HOLD, finished_cells, hold, waiting_on, write_project
from tests.services import wait_until

pytestmark = pytest.mark.slow


def bare_head(tmp_path, aws):
    return Machine(tmp_path, "head", **aws.keys_of("head")).start_head("--num-cpus=0")


def worker(tmp_path, aws, name, **env):
    return Machine(tmp_path, name, **aws.keys_of("worker"), **env).join()


def workers_up(head):
    return len(head.processes("raylet/raylet")) - 1


def checkpoints(fold):
    time.sleep(0.5)  # this is asked over and over
    return [key for key in S3Blobs(STORE).keys("cells") if f"fold{fold}" in key and "/checkpoints/" in key]


@isolated
def test_one_worker_joins_late_and_one_is_killed(tmp_path):
    with mock_aws() as aws:
        head, early = bare_head(tmp_path, aws), worker(tmp_path, aws, "early")
        write_project(head.disk, folds=3, checkpoint_every=0)
        hold()
        run = head.start("foldsweep", "run", "sweep.py", "--address", HEAD)
        run.wait_until(lambda: waiting_on(early))
        late = worker(tmp_path, aws, "late")
        run.wait_until(lambda: waiting_on(late))
        (interrupted,) = waiting_on(early)
        assert checkpoints(interrupted)
        early.power_off()
        HOLD.unlink()

        assert "Lost gpu0 of early" in run.finish()
        for cell in finished_cells(head, folds=3):
            expected = (2, 2) if cell["fold"] == interrupted else (1, 0)
            assert (cell["attempts"], cell["metrics"]["resumed_at"]) == expected
        assert not list(late.disk.glob("*.py"))
        assert not aws.refused
        assert {"s3:PutObject", "s3:DeleteObject"} <= {
            action for role, action, _ in aws.calls if role == "worker"
        }


@isolated
def test_cells_checkpoint_at_a_spot_notice_and_at_a_drain_and_survive_the_head(tmp_path):
    with mock_aws() as aws, metadata_service() as metadata:
        head = bare_head(tmp_path, aws)
        write_project(head.disk, folds=1, checkpoint_every=3600)
        spot = worker(tmp_path, aws, "spot", FOLDSWEEP_SPOT_METADATA=metadata.address)
        hold()
        run = head.start("python", "sweep.py")
        run.wait_until(lambda: waiting_on(spot))
        assert not checkpoints(0)
        metadata.notice = True
        run.wait_until(lambda: checkpoints(0), seconds=30)

        drained = worker(tmp_path, aws, "drained")
        run.wait_until(lambda: waiting_on(drained))
        reason = [
            "--reason=DRAIN_NODE_REASON_PREEMPTION",
            "--reason-message=test",
            "--deadline-remaining-seconds=120",
        ]
        head.call("ray", "drain-node", f"--address={HEAD}", f"--node-id={drained.node}", *reason)
        run.wait_until(lambda: any("/a2/" in key for key in checkpoints(0)), seconds=30)

        for machine in (head, spot, drained):
            machine.power_off()
        HOLD.unlink()
        second = Machine(tmp_path, "second", **aws.keys_of("head")).start_head("--num-cpus=1")
        write_project(second.disk, folds=1)
        assert "Already running on head" in second.call("python", "sweep.py")  # until its lease runs out
        (cell,) = finished_cells(second, folds=1)
        assert (cell["attempts"], cell["metrics"]["resumed_at"]) == (3, 2)
        assert not aws.refused


def autoscaling_head(tmp_path, *, head_cpus, worker_gpus):
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

    offered = {"CPU": 1, "GPU": worker_gpus, "object_store_memory": 100 * 2**20}
    types = {
        "ray.head.default": {"resources": {"CPU": head_cpus}, "max_workers": 0},
        "worker": {"resources": offered, "max_workers": 2},
    }
    module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    provider = {
        "type": "external",
        "module": module,
        "launch_multiple": True,
        "head_node_id": FAKE_HEAD_NODE_ID,
    }
    provider |= dict.fromkeys(
        ["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True
    )
    config = {
        "cluster_name": "fake",
        "max_workers": 2,
        "idle_timeout_minutes": 0.2,
        "provider": provider,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "head_node_type": "ray.head.default",
        "available_node_types": {name: {"node_config": {}, **fields} for name, fields in types.items()},
    }
    for step in (
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    ):
        config[f"{step}_commands"] = []
    head = Machine(tmp_path, "head")
    (head.disk / "fake.yaml").write_text(json.dumps(config))
    return head.start_head(
        f"--num-cpus={head_cpus}",
        f"--autoscaling-config={HOME}/fake.yaml",
        RAY_FAKE_CLUSTER="1",
        RAY_enable_autoscaler_v2="1",
        RAY_CLOUD_INSTANCE_ID=FAKE_HEAD_NODE_ID,
        RAY_OVERRIDE_NODE_ID_FOR_TESTING=FAKE_HEAD_NODE_ID,
        AUTOSCALER_UPDATE_INTERVAL_S="1",
    )


@pytest.mark.parametrize(("head_cpus", "worker_gpus", "device"), [(0, 0, "cpu"), (1, 1, "gpu0")])
@isolated
def test_cells_take_a_cpu_only_if_the_autoscaler_has_no_gpu(tmp_path, head_cpus, worker_gpus, device):
    head = autoscaling_head(tmp_path, head_cpus=head_cpus, worker_gpus=worker_gpus)
    write_project(head.disk, folds=1, store="runs")
    assert "infeasible" not in head.call("python", "sweep.py")
    assert f"{device} of head: done" in head.call("foldsweep", "logs", "sweep.py", "fold=0")


@isolated
def test_the_autoscaler_goes_up_from_zero_and_back_also_when_the_driver_is_killed(tmp_path):
    head = autoscaling_head(tmp_path, head_cpus=0, worker_gpus=1)
    write_project(head.disk, folds=2, store="runs", checkpoint_every=0)
    hold()
    assert workers_up(head) == 0

    killed = head.start("foldsweep", "run", "sweep.py", "--address", "auto")
    killed.wait_until(lambda: len(waiting_on(head)) == 2)
    assert workers_up(head) == 2
    killed.kill()
    wait_until(lambda: workers_up(head) == 0, what="the workers to be released")

    HOLD.unlink()
    head.call("python", "sweep.py")
    assert [cell["metrics"]["resumed_at"] for cell in finished_cells(head, folds=2)] == [2, 2]
    assert "gpu0 of head" in head.call("foldsweep", "logs", "sweep.py", "fold=0")
    wait_until(lambda: workers_up(head) == 0, what="the workers to be released")


@isolated
def test_a_folder_that_workers_cannot_see_is_refused(tmp_path):
    with mock_aws() as aws:
        head = bare_head(tmp_path, aws)
        write_project(head.disk, store="runs")
        worker(tmp_path, aws, "apart")
        assert "the worker apart cannot use the store" in head.call("python", "sweep.py", status=2)
        assert "apart cannot use the store" in head.call("python", "sweep.py", "--doctor", status=1)
        head.power_off()

        head = Machine(tmp_path, "alone")
        head.call("ip", "address", "add", "10.0.0.1/32", "dev", "lo")
        head.start_head("--num-cpus=0", "--node-ip-address=10.0.0.1")
        write_project(head.disk, store="runs")
        assert "own disk" in head.call("foldsweep", "run", "sweep.py", "--address", "auto", status=2)
        shutil.rmtree(head.disk / "data")  # it comes before any dataset is looked for
        assert "own disk" in head.call("python", "sweep.py", status=2)
        assert not (head.disk / "runs").exists()
