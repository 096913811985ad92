"""The head of an AWS cluster, with moto as EC2."""

import time

import pytest

from orchestrator.cloud.idle import IDLE_MINUTES
from tests.cluster.aws import mock_aws
from tests.cluster.machines import Machine, isolated
from tests.cluster.project import HOLD, finished_cells, hold, waiting_on, write_project
from tests.services import wait_until

RUNNING = {
    f"{cluster} {kind}": "running" for cluster in ("foldsweep", "other") for kind in ("head", "worker")
}
STOPPED = RUNNING | {"foldsweep head": "stopped", "foldsweep worker": "terminated"}

HOLDING = """
import time
from orchestrator.cloud.idle import head_in_use
with head_in_use():
    print("in", flush=True)
    time.sleep(999)
"""

pytestmark = pytest.mark.slow


def aws_head(tmp_path, aws, minutes, **provider):
    head = Machine(tmp_path, "head", **aws.keys_of("head"), **{IDLE_MINUTES: str(minutes)})
    aws.launch_instances(head.disk, **provider)
    return head


def wait_for_states(aws, states):
    wait_until(lambda: aws.instance_states()["foldsweep head"] != "running", what="the head to stop")
    assert aws.instance_states() == states
    assert not aws.refused


@isolated
def test_a_ray_job_attaches_and_stops_the_cluster_once_the_report_is_in_the_bucket(tmp_path):
    with mock_aws() as aws:
        head, laptop = aws_head(tmp_path, aws, 60), Machine(tmp_path, "laptop")
        head.start_head("--num-cpus=1", dashboard=True)
        write_project(laptop.disk / "project", folds=1, checkpoint_every=0)
        hold()
        jobs = "http://127.0.0.1:8265"

        def submit(name):
            options = [f"--address={jobs}", f"--submission-id={name}", "--working-dir=project"]
            return laptop.start("ray", "job", "submit", *options, "--", "python", "sweep.py")

        submit("stopped").wait_until(lambda: waiting_on(head))
        laptop.call("ray", "job", "stop", f"--address={jobs}", "stopped")
        wait_until(lambda: not head.processes("python sweep.py"), 60, "`ray job stop` to end the driver")
        assert aws.instance_states() == RUNNING

        resumed = submit("resumed")
        resumed.wait_for("1 of 1 cells to run")
        attached = submit("attached")
        attached.wait_for("Attaching")
        HOLD.unlink()
        assert all("succeeded" in job.finish() for job in (resumed, attached))
        wait_for_states(aws, STOPPED)
        calls = [(action, resource or "") for _, action, resource in aws.calls]
        stop = max(n for n, (action, _) in enumerate(calls) if action == "ec2:StopInstances")
        assert any(a == "s3:PutObject" and key.endswith("report/index.html") for a, key in calls[:stop])
        write_project(laptop.disk, folds=1)
        assert finished_cells(laptop, folds=1)[0]["metrics"]["resumed_at"] == 2


@isolated
def test_the_cluster_stays_up_for_a_sweep_or_a_job_and_stops_after_a_killed_driver(tmp_path):
    with mock_aws() as aws:
        head = aws_head(tmp_path, aws, 0.2).start_head("--num-cpus=1")
        write_project(head.disk, folds=1)
        hold()
        other = head.start(
            "python", "-c", "import ray, time; ray.init('auto'); print('up', flush=True); time.sleep(999)"
        )
        other.wait_for("up\n")
        run = head.start("python", "sweep.py")
        run.wait_until(lambda: waiting_on(head))
        max(head.processes("python sweep.py"), key=lambda process: process.pid).kill()
        assert "The driver was killed" in run.finish(status=1)
        time.sleep(20)
        assert aws.instance_states() == RUNNING
        other.kill()
        wait_for_states(aws, STOPPED)


@isolated
def test_a_head_that_never_gets_a_sweep_goes_too_and_can_take_its_disk_with_it(tmp_path):
    with mock_aws() as aws:
        head = aws_head(tmp_path, aws, 0.05, cache_stopped_nodes=False)
        in_use = head.start("python", "-c", HOLDING)
        in_use.wait_for("in\n")
        for _ in range(2):
            head.call("python", "-m", "orchestrator.cloud.idle")
        time.sleep(15)
        assert aws.instance_states() == RUNNING
        assert len(head.processes("orchestrator.cloud.warden")) == 1
        in_use.kill()
        wait_for_states(aws, STOPPED | {"foldsweep head": "terminated"})


@isolated
def test_a_head_that_could_not_stop_itself_runs_nothing_and_says_so_in_the_bucket(tmp_path):
    with mock_aws() as aws:
        head = aws_head(tmp_path, aws, 60).start_head("--num-cpus=1")
        write_project(head.disk)
        aws.withheld.add("ec2:StopInstances")
        said = head.call("python", "sweep.py", status=2)
        assert "could not stop itself" in said
        assert "idle for 60 minutes" in said
        (log,) = aws.objects().values()
        assert b"could not stop itself" in log
        assert aws.instance_states() == RUNNING
