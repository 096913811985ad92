"""Real services for tests, each on loopback, and a way to run the command against them."""

import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil

FOLDSWEEP = [sys.executable, "-m", "orchestrator"]
ROOT = Path(__file__).parents[1]


def wait_until(condition, seconds=120, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def marked_processes(mark):
    """The live processes that were started, however indirectly, with this FOLDSWEEP_TEST_MARK."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (
                process.environ().get("FOLDSWEEP_TEST_MARK") == mark
                and process.status() != psutil.STATUS_ZOMBIE
            ):
                found.append(process)
    return found


@contextmanager
def server(arguments, url, env=None):
    process = subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={**os.environ, **(env or {})}
    )
    try:
        wait_until(lambda: answers(url), what=url)
        yield process
    finally:
        kill_tree(process.pid)
        process.wait()


@contextmanager
def moto_server():
    """Gives the endpoint."""
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    with server(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], f"{endpoint}/moto-api/"
    ):
        yield endpoint


def new_bucket(endpoint):
    import boto3

    name = f"bucket-{uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"


@contextmanager
def mlflow_server(folder):
    """Gives the address."""
    port = free_port()
    arguments = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    arguments += [
        "--backend-store-uri",
        f"sqlite:///{folder}/server.db",
        "--artifacts-destination",
        f"{folder}/files",
    ]
    with server(
        arguments, f"http://127.0.0.1:{port}/health", {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ):
        yield f"http://127.0.0.1:{port}"


def cell_runs(tracker, experiment):
    """Gives an MLflow client, and those of the experiment's runs that mirror a cell."""
    from mlflow import MlflowClient

    client = MlflowClient(tracker)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return client, [run for run in runs if "foldsweep.cell" in run.data.tags]


class Project:
    """A user's folder, with `foldsweep` run in it as a real process."""

    def __init__(self, folder, **env):
        self.folder, self.mark = Path(folder), uuid4().hex
        self.folder.mkdir(parents=True, exist_ok=True)
        self.env = {"FOLDSWEEP_TEST_MARK": self.mark, **env}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))
        return self.folder / name

    def write_examples(self, page):
        """A block whose first line is a comment with a file's name is that file."""
        text = (ROOT / page).read_text()
        for block, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", text, re.DOTALL):
            self.write(name, block)

    def start(self, *arguments, **options):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "stdin": subprocess.DEVNULL,
            **options,
        }
        return subprocess.Popen(
            [*FOLDSWEEP, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.env,
            text=True,
            **options,
        )

    def call(self, *arguments, status=0):
        """Gives standard output, followed by standard error if the command is meant to fail."""
        process = self.start(*arguments, stderr=subprocess.PIPE)
        out, errors = process.communicate()
        assert process.returncode == status, out + errors
        return out + errors if status else out

    def cells(self, sweep="sweep.yaml", command="status"):
        return json.loads(self.call(command, sweep, "--json"))["cells"]

    def close(self):
        for process in marked_processes(self.mark):
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def s3_server(folder):
    """Gives the endpoint of moto, or of SeaweedFS if FOLDSWEEP_TEST_S3=seaweedfs."""
    if os.environ.get("FOLDSWEEP_TEST_S3") != "seaweedfs":
        with moto_server() as endpoint:
            yield endpoint
        return
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    arguments = [
        "weed",
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    arguments += ["-master.volumeSizeLimitMB=256", "-volume.max=500", "-s3.port.iceberg=0"]
    arguments += ["-s3", f"-s3.config={folder}/identities.json"]
    arguments += [f"-{part}.port={port}" for part, port in ports.items()]
    arguments += [f"-{part}.port.grpc={free_port()}" for part in ports]
    with server(arguments, f"http://127.0.0.1:{ports['s3']}/healthz"):
        yield f"http://127.0.0.1:{ports['s3']}"
