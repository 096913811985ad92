"""`max_gpu_hours` on real Ray, with a GPU that is really the CPU."""

import json

SLOW = """
import time

def train(cell, run):
    for step in range(6000):
        time.sleep(0.1)
        run.checkpoint({"step": step})
    return {}
"""


def test_the_limit_stops_a_run_and_holds_for_the_next(project):
    project.write("slow.py", SLOW)
    grid = "{workload: 'slow:train', models: m, datasets: d}"
    project.write("sweep.yaml", f"name: s\nmax_gpu_hours: 0.001\ngrids: [{grid}]\n")
    project.env |= {"FOLDSWEEP_SIMULATED_GPU_GB": "16", "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    for _ in range(2):
        assert "has used its `max_gpu_hours` of 0.001" in project.call("run", "sweep.yaml", status=1)
        status = json.loads(project.call("status", "sweep.yaml", "--json"))
        assert [(cell["state"], cell["attempts"]) for cell in status["cells"]] == [("pending", 1)]
        assert status["gpu_hours"] >= 0.001
