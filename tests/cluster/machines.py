"""Several machines on this one: each has its own disk, name and processes, on a network of loopback alone."""

import functools
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.services import wait_until

INSIDE = "FOLDSWEEP_TEST_ISOLATED"
ROOT = Path(__file__).parents[2]
HOME = Path("/run/home")  # the same path on each machine, and short enough for Ray's sockets
OWN_PROCESSES = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
HEAD = "127.0.0.1:6379"
SMALL = f"--object-store-memory={100 * 2**20}"

# `ray start --address` refuses to keep to loopback, so this is what it does.
JOIN = f"""
import time
from ray._private.node import Node
from ray._private.parameter import RayParams
params = RayParams(
    gcs_address="{HEAD}", num_cpus=1, num_gpus=1, object_store_memory=100 * 2**20, no_monitor=True,
    min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0, include_dashboard=False,
)
print(Node(params, head=False).node_id, flush=True)
time.sleep(3600)
"""


def isolated(test):
    """Runs the test again in new namespaces. Nothing in there can reach the network, or outlive the test."""

    @functools.wraps(test)
    def outside_or_inside(**fixtures):
        if INSIDE in os.environ:
            return test(**fixtures)
        enter = [*OWN_PROCESSES, "--net"]
        if not (shutil.which("ip") and shutil.which("nsenter")) or subprocess.call([*enter, "true"]):
            pytest.skip("needs root, iproute2 and util-linux")
        name = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        # The shell stays as process 1, to reap orphans.
        script = f'ip link set lo up && mount -t tmpfs none /run && mkdir {HOME} /run/sshd && "$@"; exit $?'
        again = [sys.executable, "-m", "pytest", name, "-q", "-m", "", "-p", "no:cacheprovider", "--tb=short"]
        again += ["--basetemp", fixtures["tmp_path"] / "inside"]
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        done = subprocess.run(
            [*enter, "sh", "-c", script, "sh", *again],
            cwd=ROOT,
            env=env | {INSIDE: "1"},
            capture_output=True,
            text=True,
        )
        if done.returncode or "1 passed" not in done.stdout:
            pytest.fail(done.stdout + done.stderr, pytrace=False)
        return None

    return outside_or_inside


class Machine:
    """It sees `disk` as its home folder, and nothing else of `disks`. /run is common to all."""

    def __init__(self, disks, name, **env):
        self.disk, self.name = disks / name, name
        self.disk.mkdir()
        # With this file there, Ray's head does not ask metadata addresses which cloud it is in.
        (self.disk / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.env = os.environ | {
            "HOME": str(HOME),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RAY_TMPDIR": str(HOME),
            "TMPDIR": str(HOME),
            "RAY_enable_worker_prestart": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "testing-token",
            "FOLDSWEEP_CACHE": str(HOME / "cache"),
            "FOLDSWEEP_SIMULATED_GPU_GB": "16",
            "MPLCONFIGDIR": "/run/matplotlib",
            **env,
        }
        hosts = self.disk / "hosts"
        hosts.write_text(f"127.0.0.1 localhost {name}\n")
        boot = f"""hostname {name} && mount --bind {hosts} /etc/hosts && mount --bind {self.disk} {HOME} &&
            mount -t tmpfs none {disks} && echo up && sleep 3600; exit"""
        self._power = subprocess.Popen([*OWN_PROCESSES, "--uts", "sh", "-c", boot], stdout=subprocess.PIPE)
        assert self._power.stdout.readline() == b"up\n"
        (self._init,) = psutil.Process(self._power.pid).children()
        self._commands = 0

    def start(self, *arguments, **env):
        self._commands += 1
        enter = [
            "nsenter",
            f"--target={self._init.pid}",
            "--mount",
            "--uts",
            "--pid",
            "env",
            f"--chdir={HOME}",
        ]
        return Command(
            [*enter, *arguments], self.env | env, self.disk.parent / f"{self.name}-{self._commands}.txt"
        )

    def call(self, *arguments, status=0, **env):
        return self.start(*arguments, **env).finish(status)

    def start_head(self, *options, dashboard=False, **env):
        options = [
            "--port=6379",
            f"--include-dashboard={dashboard}",
            "--disable-usage-stats",
            SMALL,
            *options,
        ]
        self.call("ray", "start", "--head", *options, **env)
        return self

    def join(self):
        """As a worker with one core and one simulated GPU."""
        joining = self.start("python", "-c", JOIN)
        joining.wait_for("\n")
        self.node = joining.output.split()[-1]
        return self

    def processes(self, text):
        """Those whose command line holds `text`."""
        space = Path(f"/proc/{self._init.pid}/ns/pid").readlink()
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if (
                    text in " ".join(process.cmdline())
                    and Path(f"/proc/{process.pid}/ns/pid").readlink() == space
                ):
                    found.append(process)
        return found

    def power_off(self):
        self._init.kill()
        self._power.wait()


class Command:
    def __init__(self, arguments, env, log):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, arguments)), env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, condition, seconds=300):
        """Fails at once if the command ends first."""
        with suppress(AssertionError):
            wait_until(lambda: self.process.poll() is not None or condition(), seconds)
        assert condition(), self.output

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output)

    def kill(self):
        (command,) = psutil.Process(self.process.pid).children()
        command.kill()

    def finish(self, status=0):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(300)
        assert self.process.returncode == status, self.output
        return self.output
