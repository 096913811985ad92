from types import SimpleNamespace

import psutil
import pytest

from orchestrator.contract import BadInput
from orchestrator.execution import cluster
from orchestrator.execution.shared_store import refuse_unshared_store
from tests.services import free_port


@pytest.mark.parametrize(
    "address", ["ray://127.0.0.1:10001", "head", "127.0.0.1:x", "127.0.0.1:70000", "local"]
)
def test_an_address_of_the_wrong_form_is_refused(address):
    with pytest.raises(BadInput, match="host:port"), cluster.connected(address):
        pass


def test_an_address_where_nothing_listens_is_refused_at_once():
    with pytest.raises(BadInput, match="cannot join"), cluster.connected(f"127.0.0.1:{free_port()}"):
        pass


@pytest.mark.parametrize(
    ("place", "asks_the_cluster"),
    [
        ("/mnt/lab/runs", False),
        ("/mnt/lab/local/runs", True),
        ("/mnt/labs", True),
        ("s3://bucket/runs", False),
    ],
)
def test_only_a_store_on_this_machines_own_disk_is_in_doubt(monkeypatch, place, asks_the_cluster):
    mounts = [("/", "ext4"), ("/mnt/lab", "tmpfs"), ("/mnt/lab", "nfs4"), ("/mnt/lab/local", "xfs")]
    partitions = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)
    refuse_unshared_store(place, None)
    try:
        refuse_unshared_store(place, "no address")
    except BadInput:
        assert asks_the_cluster
    else:
        assert not asks_the_cluster
