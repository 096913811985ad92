import gzip
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from tests.cluster.aws import SECRET, mock_aws, shipped
from tests.cluster.machines import HOME, SMALL, Machine, isolated
from tests.cluster.project import HOLD, finished_cells, hold, waiting_on, write_project
from tests.services import cell_runs, mlflow_server, wait_until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "pa55w0rd-of-mlflow"


def start_sshd(machine, laptop):
    for key in (machine.disk / "host_key", laptop.disk / "key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    shutil.copy(laptop.disk / "key.pub", machine.disk)
    (machine.disk / ".bashrc").write_text(f"export PATH={Path(sys.executable).parent}:$PATH\n")
    (machine.disk / "passwd").write_text(
        f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:99:99::/run/sshd:/bin/false\n"
    )
    shutil.copy(machine.disk / "passwd", laptop.disk)
    for each in (machine, laptop):  # SSH finds the home folder there, and not in $HOME
        each.call("mount", "--bind", "passwd", "/etc/passwd")
    passed_on = ("AWS_", "DO_NOT_", "FOLDSWEEP_", "MLFLOW_", "MPL", "RAY_", "TMPDIR")
    env = " ".join(f"{key}={value}" for key, value in machine.env.items() if key.startswith(passed_on))
    (machine.disk / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:22\nHostKey {HOME}/host_key\nAuthorizedKeysFile {HOME}/key.pub\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nPasswordAuthentication no\nSetEnv {env}\n"
    )
    machine.start(SSHD, "-D", "-e", "-f", HOME / "sshd_config").wait_for("listening")


def write_cluster_file(laptop):
    """The shipped file, for one machine with a simulated GPU."""
    text = shipped(
        "ssh.yaml", YOUR_HEAD_IP="127.0.0.1", YOUR_WORKER_IP="", YOUR_USER="root", YOUR_KEY_FILE=f"{HOME}/key"
    )
    config = YAML(typ="safe").load(text.replace("  - ray stop\n", ""))
    config["head_start_ray_commands"][0] += f" --num-gpus=1 --include-dashboard=false {SMALL}"
    YAML().dump(config, laptop.disk / "ssh.yaml")


def cut_connections(laptop):
    """As closing its lid does."""
    clients = laptop.processes("/ray_ssh_")  # they all name the socket of the connection that they share
    assert clients
    for client in clients:
        with suppress(psutil.NoSuchProcess):
            client.kill()


@pytest.mark.skipif(not (SSHD and shutil.which("rsync")), reason="needs sshd and rsync")
@isolated
def test_a_submitted_sweep_outlives_its_connection_and_is_read_from_the_bucket(tmp_path):
    with mock_aws() as aws, mlflow_server(tmp_path) as tracker:
        head, laptop = Machine(tmp_path, "head", **aws.keys_of("head")), Machine(tmp_path, "laptop")
        for machine in (head, laptop):  # `ray up` makes a token and sends it
            del machine.env["RAY_AUTH_MODE"], machine.env["RAY_AUTH_TOKEN"]
        write_project(laptop.disk, tracking=tracker.replace("://", f"://me:{PASSWORD}@"))
        start_sshd(head, laptop)
        write_cluster_file(laptop)
        hold()

        laptop.call("foldsweep", "push", "sweep.py")
        laptop.call("ray", "up", "--yes", "--disable-usage-stats", "ssh.yaml")
        first = laptop.start("ray", "submit", "ssh.yaml", "sweep.py")
        first.wait_until(lambda: waiting_on(head))
        cut_connections(laptop)
        assert first.process.wait() != 0
        second = laptop.start("ray", "submit", "ssh.yaml", "sweep.py")
        second.wait_for("2 of 2 cells to run")
        assert "Attaching" in second.output
        cut_connections(laptop)
        HOLD.unlink()
        (status,) = wait_until(lambda: list(head.disk.glob("cache/submissions/*/*.status")), 300)
        assert status.read_text() == "0", status.with_suffix(".txt").read_text()
        head.power_off()

        shutil.rmtree(laptop.disk / "data")
        assert [cell["attempts"] for cell in finished_cells(laptop, folds=2)] == [1, 1]
        assert "finished on head" in laptop.call("foldsweep", "logs", "sweep.py", "fold=1")
        stored = aws.objects()
        assert b"adder" in stored["foldsweep/sweeps/sums/report/index.html"]
        assert "sums: 2 done" in laptop.call("foldsweep", "logs", "sweep.py")
        _, runs = cell_runs(tracker, "sums")
        assert sorted(run.data.metrics["final_total"] for run in runs) == [440, 444]

    assert not aws.refused
    kept = [gzip.decompress(data) if key.endswith(".gz") else data for key, data in stored.items()]
    kept += [file.read_bytes() for file in (tmp_path / "server.db", *tmp_path.glob("files/**/*.*"))]
    kept += [first.output.encode(), second.output.encode()]
    token = (laptop.disk / ".ray/auth_token").read_text().strip()
    for secret in (SECRET, "head-key", PASSWORD, token):
        assert not any(secret.encode() in data for data in kept), secret
