"""The lease that keeps two drivers off one sweep. It also carries what the holder has to tell.

Leases are numbered. Taking over is a create-only write of the next number, so a holder that was
only slow finds out at its next renewal. Safety never rests on this: see `ledger.is_superseded`.
"""

from __future__ import annotations

import socket
import time
from dataclasses import dataclass, field
from uuid import uuid4

import psutil

from orchestrator.store.blobs import Blobs, encode, get_json
from orchestrator.store.machine import is_running, machine_id

RENEW_SECONDS = 2
EXPIRY_SECONDS = 60


@dataclass
class Lease:
    number: int = 0
    token: str = ""
    host: str = ""
    machine: str = ""
    pid: int = 0
    born: float = 0  # with the pid, names one process
    renewed: float = 0
    released: bool = True
    stopped: bool = False  # its run was asked to stop, which a run that waits for it must not undo
    gpu_seconds: float = 0  # over all the runs of this sweep
    progress: dict[str, float] = field(default_factory=dict)  # by running cell
    blocked: dict[str, str] = field(default_factory=dict)  # by cell, with the reason

    @property
    def is_live(self) -> bool:
        if self.released or time.time() - self.renewed >= EXPIRY_SECONDS:
            return False
        return self.machine != machine_id() or is_running(self.pid, self.born)


class Leases:
    def __init__(self, blobs: Blobs, sweep_folder: str) -> None:
        self._blobs = blobs
        self._folder = f"{sweep_folder}/leases"

    def key(self, lease: Lease) -> str:
        return f"{self._folder}/{lease.number}.json"

    def latest(self) -> Lease:
        number = self._highest(self._blobs.keys(self._folder))
        fields = get_json(self._blobs, self.key(Lease(number))) if number else None
        return Lease(**fields) if fields else Lease(number)

    def take(self) -> Lease | None:
        """None if a live driver holds it."""
        previous = self.latest()
        if previous.is_live:
            return None
        me = psutil.Process()
        lease = Lease(
            number=previous.number + 1,
            token=uuid4().hex,
            host=socket.gethostname(),
            machine=machine_id(),
            pid=me.pid,
            born=me.create_time(),
            renewed=time.time(),
            released=False,
            gpu_seconds=previous.gpu_seconds,
            blocked=previous.blocked,
        )
        if not self._blobs.create(self.key(lease), encode(vars(lease))):
            return None
        names = self._blobs.keys(self._folder)
        if self._highest(names) > lease.number:  # our number was free only because it had been tidied away
            return None
        self._blobs.delete(f"{self._folder}/{name}" for name in names if name != f"{lease.number}.json")
        return lease

    def renew(self, lease: Lease) -> str | None:
        """Publish the lease. Gives the reason if its holder should stop."""
        names = self._blobs.keys(self._folder)
        if self._highest(names) > lease.number:
            return "another run has taken over this sweep"
        lease.renewed = time.time()
        self._blobs.put(self.key(lease), encode(vars(lease)))  # unlike asdict, safe while the driver edits it
        return "`foldsweep stop` asked" if f"{lease.number}.stop" in names else None

    def ask_to_stop(self, lease: Lease) -> None:
        self._blobs.put(f"{self._folder}/{lease.number}.stop", b"")

    @staticmethod
    def _highest(names: dict[str, int]) -> int:
        stems = (name.removesuffix(".json") for name in names)
        return max((int(stem) for stem in stems if stem.isdigit()), default=0)
