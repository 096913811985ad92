"""A user's own workload, data and sweep.py, whose cells wait halfway for as long as the test wants."""

import json
from pathlib import Path

from tests.cluster.aws import STORE

HOLD, SEEN = Path("/run/hold"), Path("/run/seen")

WORKLOAD = """
import socket
import time
from pathlib import Path

from parts.arithmetic import gain


def train(cell, run):
    state = run.restore() or {"step": 0, "total": 0}
    first, number = state["step"], int((run.data / "deep/number.txt").read_text())
    for step in range(first, 4):
        while step == 2 and Path("/run/hold").exists():
            run.checkpoint(state)
            run.progress(step, 4)
            Path("/run/seen", f"{socket.gethostname()} {cell.fold}").touch()
            time.sleep(0.5)
        state = {"step": step + 1, "total": state["total"] + gain(number, cell.fold)}
        run.log(step, {"total": state["total"]})
    print("finished on", socket.gethostname())
    return {"total": state["total"], "resumed_at": first}
"""

SWEEP = """
from orchestrator import Grid, Sweep, launch

sweep = Sweep(
    name="sums",
    code=["parts/bonus.txt"],
    datasets={{"numbers": "data/numbers"}},
    grids=[Grid(workload="mine:train", models=["adder"], datasets=["numbers"], primary_metric="total", folds={folds})],
    **{settings},
)

if __name__ == "__main__":
    launch(sweep)
"""


def write_project(folder, **settings):
    files = {
        "mine.py": WORKLOAD,
        "parts/__init__.py": "",
        "parts/arithmetic.py": "def gain(x, fold):\n    return x + fold + int(open('parts/bonus.txt').read())",
        "parts/bonus.txt": "100",
        "data/numbers/deep/number.txt": "10",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    write_sweep(folder, **settings)


def write_sweep(folder, *, folds=2, **settings):
    (folder / "sweep.py").write_text(SWEEP.format(folds=folds, settings={"store": STORE, **settings}))


def hold():
    SEEN.mkdir(exist_ok=True)
    HOLD.touch()


def waiting_on(machine):
    """The folds that have come to the halfway point there."""
    return [int(path.name.split()[1]) for path in SEEN.glob(f"{machine.name} *")]


def finished_cells(machine, folds):
    """Each cell's status, once it has been checked that all are done, and with the right totals."""
    cells = json.loads(machine.call("foldsweep", "status", "sweep.py", "--json"))["cells"]
    found = [(cell["state"], cell["metrics"].get("total")) for cell in cells]
    assert found == [("done", 4 * (110 + fold)) for fold in range(folds)], cells
    return cells
