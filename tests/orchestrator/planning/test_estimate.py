from orchestrator.planning.estimate import estimate
from orchestrator.planning.expand import make_plan
from orchestrator.planning.measurements import Measurements
from orchestrator.planning.reading import read_sweep
from orchestrator.store.ledger import open_store

WORKLOAD = """
from orchestrator.contract import Cost, Workload

class Sized(Workload):
    def cost(self, cell, datasets):
        return Cost(3600 * {"small": 1, "large": 6}[cell.model], result_bytes=1000, checkpoint_bytes=10)
"""


def test_the_estimate_scales_measured_speeds(tmp_path):
    (tmp_path / "sized.py").write_text(WORKLOAD)
    grid = "{workload: 'sized:Sized', models: [small, large], datasets: d, seeds: 4}"
    (tmp_path / "sweep.yaml").write_text(f"name: s\ngrids: [{grid}]")
    plan = make_plan(read_sweep(tmp_path / "sweep.yaml"))
    tasks, blobs = list(plan.tasks.values()), open_store(str(tmp_path / "runs"), create=True)
    unmeasured = estimate(plan, tasks, blobs, 1, 2.0)
    assert (unmeasured.device_hours, unmeasured.wall_hours, unmeasured.cost) == (None, None, None)
    assert unmeasured.disk_bytes == 8 * 1000 + 8 * 3 * 10

    measured = Measurements()
    measured.record_speed(tasks[0].kind, "a slow CPU", 1, 1, 100)
    for crowd in (1, 2):
        measured.record_speed(tasks[0].kind, "gpu", crowd, 1, 1)
    measured.save(blobs)
    one, many = (estimate(plan, tasks, blobs, gpus, 2.0) for gpus in (1, 64))
    assert (one.device, one.timed_cells, one.device_hours, one.wall_hours, one.cost) == ("gpu", 4, 14, 14, 28)
    assert (many.wall_hours, many.cost) == (6, 28)
    assert estimate(plan, [], blobs, 1, None).cells == 0
