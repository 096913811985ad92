from orchestrator.execution.cluster import connected
from orchestrator.planning.measurements import Measurements
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.store.ledger import open_store
from tests.orchestrator.scheduling.worlds import cells
from tests.services import wait_until


def test_a_paused_queue_gives_its_idle_devices_back_and_gets_them_again(tmp_path, monkeypatch):
    scheduler = Scheduler(list(cells(2, on_gpu=False)), Measurements(), retries=0)
    with connected(None):
        from orchestrator.execution.pool import Pool
        from orchestrator.scheduling import fleet

        monkeypatch.setattr(fleet, "IDLE_SECONDS", 0)
        pool = Pool([], open_store(str(tmp_path), create=True).place, "format.json")
        devices = fleet.Fleet(pool, scheduler, print)

        def holds_a_device(paused):
            devices.resize(paused=paused)
            list(devices.hear(0.1))
            return bool(scheduler.devices)

        wait_until(lambda: holds_a_device(paused=False))
        wait_until(lambda: not holds_a_device(paused=True))
        assert not pool.members
        wait_until(lambda: holds_a_device(paused=False))
