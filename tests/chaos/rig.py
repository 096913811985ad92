"""A Ray cluster, an S3 server and an MLflow server, each of which can be hurt."""

import os
import selectors
import socket
import subprocess
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from threading import Thread
from unittest import mock

from tests.services import free_port


class Wire:
    """Forwards a loopback port to a server, until it is cut."""

    def __init__(self, url):
        self._target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", free_port()), backlog=128)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_cut = False
        Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            Thread(target=self._forward, args=(self._listener.accept()[0],), daemon=True).start()

    def _forward(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            selector = selectors.DefaultSelector()
            for source, sink in ((client, server), (server, client)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            with selector:
                while True:
                    for key, _ in selector.select():
                        # Cut between a request and its reply too, so that writes land unacknowledged.
                        if not (data := key.fileobj.recv(2**20)) or self.is_cut:
                            return
                        key.data.sendall(data)


class Disk:
    """A small file system where the user may mount one, and otherwise a folder that cannot be filled."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "none", folder]
        self.can_fill = subprocess.call(mount, stderr=subprocess.DEVNULL) == 0

    def fill(self):
        with suppress(OSError), (self.folder / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))

    def empty(self):
        (self.folder / "ballast").unlink(missing_ok=True)

    def close(self):
        if self.can_fill:
            subprocess.check_call(["umount", "--lazy", self.folder])


class Nodes:
    """A head that runs no cells, and workers with one declared GPU each, which is really the CPU."""

    def __init__(self, env):
        from ray.cluster_utils import Cluster

        self._env = {**env, "FOLDSWEEP_SIMULATED_GPU_GB": "16", "RAY_enable_worker_prestart": "0"}
        checks = {"health_check_period_ms": 1000, "health_check_failure_threshold": 4}
        self._cluster = Cluster(enable_token_auth=False)
        self._add(num_cpus=0, _system_config=checks)
        self.address = self._cluster.address
        self.workers = []

    def add_worker(self):
        self.workers.append(self._add(num_cpus=2, num_gpus=1))

    def kill_worker(self, node):
        self.workers.remove(node)
        self._cluster.remove_node(node, allow_graceful=False)

    def close(self):
        self._cluster.shutdown()

    def _add(self, **options):
        from ray._private.node import Node

        # The head's API server would ask cloud metadata addresses where it is.
        with mock.patch.object(Node, "start_api_server"), mock.patch.dict(os.environ, self._env):
            options |= {"include_dashboard": False, "no_monitor": True, "include_log_monitor": False}
            return self._cluster.add_node(wait=False, object_store_memory=100 * 2**20, **options)


@contextmanager
def ray_nodes(env, workers):
    # Its own temporary folder, so that nobody's `--address auto` finds this cluster.
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, RAY_AUTH_MODE="disabled", RAY_TMPDIR=folder),
    ):
        nodes = Nodes(env)
        try:
            for _ in range(workers):
                nodes.add_worker()
            yield nodes
        finally:
            nodes.close()
