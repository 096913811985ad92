"""The harm that the chaos test does. Each fault says whether it found something to hurt."""

import time
from contextlib import suppress

import psutil

from orchestrator.store.checkpoints import committed_checkpoints
from tests.services import marked_processes


class Faults:
    def __init__(self, rng, rig):
        self._rng, self._rig = rng, rig
        self.weights = {
            self.kill_attempt: 5,
            self.truncate_checkpoint: 4,
            self.cut_store: 3,
            self.cut_tracker: 3,
            self.kill_node: 1,
            self.kill_driver: 1.5,
        } | ({self.fill_disk: 3} if rig.disk.can_fill else {})

    def attempts(self):
        """An attempt's process is a child of the fork server, and leads its own session."""
        found = []
        for process in marked_processes(self._rig.workers_mark):
            with suppress(psutil.Error):
                if all("forkserver" in " ".join(each.cmdline()) for each in (process, process.parent())):
                    found.append(process)
        return found

    def kill_attempt(self):
        if attempts := self.attempts():
            with suppress(psutil.Error):
                self._rng.choice(attempts).kill()
                return True
        return False

    def truncate_checkpoint(self):
        """With the attempts frozen and then killed, so that the damaged one is the newest when they resume."""
        attempts, blobs, hurt = self.attempts(), self._rig.blobs, False
        for attempt in attempts:
            with suppress(psutil.Error):
                attempt.suspend()
        cells = sorted({name.partition("/g0/")[0] for name in blobs.keys("cells") if "/checkpoints/" in name})
        newest = next(committed_checkpoints(blobs, self._rng.choice(cells), 0), None) if cells else None
        if newest and (data := blobs.get(key := self._rng.choice(sorted(newest.keys())))):
            blobs.put(key, data[: self._rng.randrange(len(data))])
            hurt = True
        for attempt in attempts:
            with suppress(psutil.Error):
                attempt.kill() if hurt else attempt.resume()
        return hurt

    def cut_store(self):
        return self._cut(self._rig.store_wire)

    def cut_tracker(self):
        return self._cut(self._rig.tracker_wire)

    def fill_disk(self):
        self._rig.disk.fill()
        time.sleep(self._rng.uniform(0.5, 2))
        self._rig.disk.empty()
        return True

    def kill_node(self):
        nodes = self._rig.nodes
        nodes.kill_worker(self._rng.choice(nodes.workers))
        nodes.add_worker()
        return True

    def kill_driver(self):
        self._rig.driver.kill()
        self._rig.driver.wait()
        return True

    def _cut(self, wire):
        wire.is_cut = True
        time.sleep(self._rng.uniform(0.5, 3))
        wire.is_cut = False
        return True
