import os
import signal
import time


def train(cell, run):
    state = run.restore() or {"step": 0, "total": 0}
    total = state["total"]
    for step in range(state["step"] + 1, 4):
        total += step
        run.log(step, {"total": total})
        if cell.model == "fails":
            raise ValueError("this one always fails")
        if cell.model == "stops" and step == 2:
            os.kill(int(os.environ["DRIVER"]), signal.SIGTERM)
            while not run.stopping:
                time.sleep(0.1)
        run.checkpoint({"step": step, "total": total})
    (run.artifacts / "total.txt").write_text(f"{total}\n")
    return {"total": total}
