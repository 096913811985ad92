"""Wall time of the same small grids on this machine's CPU: `foldsweep run` against Ray Tune.

    python -m benchmarks.training.cpu

Plain gives each trial every core. Tuned runs a trial per core, in the faster layout for its study.
All three start Ray and prepare the images; only foldsweep also keeps results, tracks and reports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The model, the baselines' faster layout, and training images per fold out of those generated.
STUDIES = {
    "gan": ("dense121gan", "tuned, channels first", 0.8),
    "ugi": ("resnet-unet", "tuned, channels last", 0.64),
}
IMAGES = 50
CORES = len(os.sched_getaffinity(0))


def trial(config: dict) -> None:
    import numpy as np
    import torch
    from ray import tune

    from benchmarks.training.baselines import BASELINES, Pairs, endless
    from benchmarks.training.grid import GRIDS
    from workloads.data.prepared import Prepared

    study, data = config["study"], Prepared(Path(config["arrays"]))
    model, _, share = STUDIES[study]
    torch.set_num_threads(config["threads"])
    trained, batch_size = round(share * IMAGES), GRIDS[study].workload.params().batch_size
    batches = endless(Pairs(data, np.arange(trained), study == "ugi"), batch_size, "cpu")
    scored = Pairs(data, np.arange(trained, trained + trained // 4), augment=False)
    loop = BASELINES[study](config["way"], "cpu", model, config["size"], 1)
    for _ in range(config["epochs"]):
        tune.report(loop.epoch(batches, trained // batch_size, scored, len(scored)))


def run_tune(folder: Path, study: str, way: str, size: int, epochs: int) -> None:
    from orchestrator.contract import DatasetSpec
    from orchestrator.execution.cluster import connected
    from orchestrator.planning.files import LocalFiles
    from orchestrator.store.inputs import InputBuilder
    from orchestrator.store.ledger import open_store
    from workloads.data.inputs import arrays_input, identify

    dataset = identify(DatasetSpec("generated", folder / "pictures", {"layout": "pairs"}), LocalFiles(folder))
    builder = InputBuilder(open_store(str(folder / study / way), create=True))
    threads = CORES if way == "plain" else 1
    config = {"study": study, "size": size, "epochs": epochs, "threads": threads}
    config |= {"way": way if way == "plain" else STUDIES[study][1]}
    config |= {"arrays": str(builder.need(arrays_input(dataset, size, study)))}
    with connected(None):
        from ray import tune

        results = tune.Tuner(
            tune.with_resources(trial, {"cpu": threads}),
            param_space=config,
            tune_config=tune.TuneConfig(num_samples=CORES, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(folder / "tune"), verbose=0),
        ).fit()
    if results.errors:
        raise results.errors[0]


def seconds_of(*command: object) -> float:
    began = time.perf_counter()
    hidden = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(list(map(str, command)), env=os.environ | hidden, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--tune", nargs=2, help=argparse.SUPPRESS)  # a way and a folder: be one baseline
    given = parser.parse_args()
    if given.tune:
        run_tune(Path(given.tune[1]), given.studies[0], given.tune[0], given.size, given.epochs)
        return

    from workloads.data.generated import write_pairs
    from workloads.training.precision import has_bfloat16

    print(f"{CORES} cores; tuned and foldsweep run in {'bf16' if has_bfloat16('cpu') else 'fp32'}")
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(Path(folder, "pictures"), IMAGES, given.size)
        for study in given.studies:
            params = {"epochs": given.epochs, "image_size": given.size, "weights": "none"}
            grid = {"workload": study, "models": [STUDIES[study][0]], "datasets": ["generated"]}
            grid |= {"seeds": CORES, "params": params}
            sweep = Path(folder, f"{study}.yaml")
            datasets = {"generated": {"path": "pictures", "layout": "pairs"}}
            sweep.write_text(
                json.dumps({"name": study, "store": f"runs-{study}", "datasets": datasets, "grids": [grid]})
            )
            baseline = [sys.executable, "-m", __spec__.name, "--studies", study, "--size", given.size]
            plain, tuned = (
                seconds_of(*baseline, "--epochs", given.epochs, "--tune", way, folder)
                for way in ("plain", "tuned")
            )
            ours = seconds_of(
                Path(sys.executable).with_name("foldsweep"), "run", sweep, "--only", "kind=train,fold=0"
            )
            print(
                f"{study}: plain {plain:.0f} s, tuned {tuned:.0f} s, foldsweep {ours:.0f} s "
                f"({plain / ours:.2f}× plain, {tuned / ours:.2f}× tuned)",
                flush=True,
            )


if __name__ == "__main__":
    main()
