"""What it costs to run cells that do nothing but log 50 points: foldsweep beside Ray Tune.

    python -m benchmarks.overhead

Each is a whole process, from start to exit, with Ray's start and a new SQLite MLflow that is complete at exit.
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.processes import seconds_of
from orchestrator.execution.cluster import connected

POINTS = 50
WORKLOAD = f"""
def train(cell, run):
    for step in range({POINTS}):
        run.log(step, {{"loss": 1 / (step + 1), "score": step / {POINTS}}})
    return {{"final": 1.0}}
"""


def write_sweep(folder: Path, cells: int, store: str = "runs") -> Path:
    (folder / "empty.py").write_text(WORKLOAD)
    grid = f"{{workload: 'empty:train', models: [a, b, c, d], datasets: none, seeds: {cells // 4}}}"
    (folder / "sweep.yaml").write_text(f"name: overhead\nstore: {store}\ngrids: [{grid}]\n")
    return folder / "sweep.yaml"


def trial(_config: dict) -> None:
    from ray import tune

    for step in range(POINTS):
        tune.report({"loss": 1 / (step + 1), "score": step / POINTS})


def run_tune(folder: Path, cells: int) -> None:
    with connected(None):
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback

        tracker = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="overhead")
        tune.Tuner(
            trial,
            param_space={"cell": tune.grid_search(list(range(cells)))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(folder), callbacks=[tracker], verbose=0),
        ).fit()


def mirrored_points(database: Path) -> int:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM metrics WHERE key = 'loss'").fetchone()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=40)
    parser.add_argument("--no-tune", action="store_true")
    parser.add_argument("--be-tune", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.be_tune:
        run_tune(Path.cwd(), given.cells)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = seconds_of("-m", "orchestrator", "run", write_sweep(folder, given.cells), folder=folder)
        print(
            f"foldsweep: {ours:.1f} s, {mirrored_points(folder / 'runs/mlflow/mlflow.db')} points in MLflow"
        )
        if not given.no_tune:
            theirs = seconds_of("-m", __spec__.name, "--be-tune", "--cells", given.cells, folder=folder)
            print(f"Ray Tune:  {theirs:.1f} s, {mirrored_points(folder / 'mlflow.db')} points in MLflow")
            print(f"foldsweep is {theirs / ours:.1f}× as fast")


if __name__ == "__main__":
    main()
