"""Refuses a store that a cluster's workers could not see."""

from pathlib import Path

import psutil

from orchestrator.contract import BadInput
from orchestrator.execution.cluster import connected, is_embedded
from orchestrator.store.places import is_remote

# File systems that belong to one machine. Any other kind may be shared, and a worker will tell.
OWN_DISKS = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "ramfs", "tmpfs", "xfs", "zfs"}
SHARE_THE_STORE = (
    "On a cluster, `store:` must be s3://, or a folder that every machine mounts at the same path."
)


def refuse_unshared_store(place: str, address: str | None) -> None:
    """A worker that is up is asked whether it sees the store. This spares renting one only to ask it."""
    if is_remote(place) or is_embedded(address) or _file_system(Path(place)) not in OWN_DISKS:
        return
    with connected(address):
        import ray

        nodes = [node for node in ray.nodes() if node["Alive"]]
        addresses = {node["NodeManagerAddress"] for node in nodes}
        if len(addresses) > 1 or any(each.startswith(("127.", "::1", "localhost")) for each in addresses):
            return
        if not any(node["Resources"].get("CPU") or node["Resources"].get("GPU") for node in nodes):
            raise BadInput(
                f"the store {place} is on this machine's own disk, which workers cannot see. {SHARE_THE_STORE} "
                "If they mount it from here, start the sweep once one of them has joined."
            )


def _file_system(path: Path) -> str:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
