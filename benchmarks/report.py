"""Times the report on constructed results. Run from the repository's root:

    python -m benchmarks.report [--scale 10] [--plain CELLS] [--out DIR]

By default it has the papers' grid: 342 trainings, with their transfer and profile cells. `--scale`
multiplies the seeds. `--plain` times a plain function's sweep instead. Imports are part of the time.
"""

import argparse
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def construct(folder: Path, scale: int, plain: int) -> list[object]:
    import numpy as np

    from orchestrator.contract import Attempt, Point
    from tests.orchestrator.aggregate.constructed import Kept, outcome
    from tests.workloads.report.grid import Grid

    if not plain:
        return Grid(folder, images=400, size=128).gan(seeds=scale).ugi(seeds=3 * scale).outcomes
    random, outcomes = np.random.default_rng(0), []
    for at, (model, dataset, fold) in enumerate(np.ndindex(plain // 10, 2, 5)):
        score = 0.7 + 0.1 * np.sin(model) + random.normal(0, 0.01)
        points = [Point(step, 0.0, {"loss": 1 / step / score}) for step in range(1, 21)]
        stored = Kept(points, [Attempt(1, at / 2, at / 2 + 1, "done", "host", "cpu")])
        metrics = {"accuracy": score, "loss": 1 - score}
        outcomes.append(
            outcome(f"model-{model}", metrics, dataset=f"data-{dataset}", fold=fold, stored=stored)
        )
    return outcomes


def measure(saved: Path, out: Path) -> None:
    """Runs in a fresh process, which has imported nothing yet."""
    started = time.perf_counter(), time.process_time()
    from orchestrator.aggregate.output import page
    from orchestrator.aggregate.report import write_report
    from workloads.gan.workload import GAN
    from workloads.ugi.workload import UGI

    def now() -> tuple[float, float]:
        return time.perf_counter(), time.process_time()

    def timed(function, total):
        def call(*arguments):
            before, result, after = now(), function(*arguments), now()
            total[:] = [spent + end - start for spent, start, end in zip(total, before, after, strict=True)]
            return result

        return call

    loading, drawing = [0.0, 0.0], [0.0, 0.0]
    outcomes = timed(pickle.loads, loading)(saved.read_bytes())
    page.Page._figure = timed(page.Page._figure, drawing)
    write_report("Constructed results", outcomes, {"gan": GAN, "ugi": UGI}, out)
    whole = [end - start - load for start, end, load in zip(started, now(), loading, strict=True)]
    rest = [everything - figures for everything, figures in zip(whole, drawing, strict=True)]
    print(
        f"{len(outcomes):,} cells, {sum(each.cell.kind == 'train' for each in outcomes):,} of them trainings"
    )
    for label, (wall, cpu) in (("all but drawing", rest), ("whole report", whole)):
        print(f"{label:16} {wall:6.1f} s ({cpu:.1f} s of CPU)")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"index.html {(out / 'index.html').stat().st_size / 1e6:.1f} MB, peak memory {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--plain", type=int, default=0)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure, options.out)
        return
    with tempfile.TemporaryDirectory() as scratch:
        saved, out = Path(scratch) / "outcomes", options.out or Path(scratch) / "report"
        saved.write_bytes(pickle.dumps(construct(Path(scratch) / "store", options.scale, options.plain)))
        subprocess.run([sys.executable, "-m", __spec__.name, "--measure", saved, "--out", out], check=True)


if __name__ == "__main__":
    main()
