"""Wall time of the same small grids on this machine's CPU: `foldsweep run` against Ray Tune.

    python -m benchmarks.training.cpu gan
    python -m benchmarks.training.cpu ugi --models unet segformer

Plain gives each trial every core. Tuned runs a trial per core, in the faster layout for its study.
All three start Ray and prepare the images; only foldsweep also keeps results, tracks and reports.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import seconds_of
from benchmarks.training.grid import GRIDS


class Study(NamedTuple):
    layout: str  # the baselines' faster one
    images: int
    trained: int  # of these, in a fold; a quarter as many are scored after each epoch


STUDIES = {"gan": Study("tuned, channels first", 20, 16), "ugi": Study("tuned, channels last", 25, 16)}
CORES = len(os.sched_getaffinity(0))


def trial(config: dict) -> None:
    import numpy as np
    import torch
    from ray import tune

    from benchmarks.training.baselines import BASELINES, Pairs, endless
    from workloads.data.prepared import Prepared

    study, data = config["study"], Prepared(Path(config["arrays"]))
    torch.set_num_threads(config["threads"])
    trained, batch_size = STUDIES[study].trained, GRIDS[study].workload.params().batch_size
    batches = endless(Pairs(data, np.arange(trained), study == "ugi"), batch_size, "cpu")
    scored = Pairs(data, np.arange(trained, trained + trained // 4), augment=False)
    loop = BASELINES[study](config["way"], "cpu", config["model"], config["size"], 1)
    for _ in range(config["epochs"]):
        tune.report(loop.epoch(batches, trained // batch_size, scored, len(scored)))


def run_tune(folder: Path, study: str, model: str, way: str, size: int, epochs: int) -> None:
    from orchestrator.contract import DatasetSpec
    from orchestrator.execution.cluster import connected
    from orchestrator.planning.files import LocalFiles
    from orchestrator.store.inputs import InputBuilder
    from orchestrator.store.ledger import open_store
    from workloads.data.inputs import arrays_input, identify

    dataset = identify(DatasetSpec("generated", folder / "pictures", {"layout": "pairs"}), LocalFiles(folder))
    builder = InputBuilder(open_store(str(folder / way), create=True))
    threads = CORES if way == "plain" else 1
    config = {"study": study, "model": model, "size": size, "epochs": epochs, "threads": threads}
    config |= {"way": way if way == "plain" else STUDIES[study].layout}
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


def compare(folder: Path, study: str, model: str, size: int, epochs: int) -> list[float]:
    """The seconds of plain, tuned and foldsweep."""
    from workloads.data.generated import write_pairs

    write_pairs(folder / "pictures", STUDIES[study].images, size)
    grid = {"workload": study, "models": [model], "datasets": ["generated"], "seeds": CORES}
    grid["params"] = {"epochs": epochs, "image_size": size, "weights": "none"}
    sweep = {
        "name": study,
        "datasets": {"generated": {"path": "pictures", "layout": "pairs"}},
        "grids": [grid],
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
    baseline = [
        "-m",
        __spec__.name,
        study,
        "--models",
        model,
        "--size",
        size,
        "--epochs",
        epochs,
        "--be-tune",
    ]
    ours = ["-m", "orchestrator", "run", "sweep.yaml", "--only", "kind=train,fold=0"]
    commands = ([*baseline, "plain"], [*baseline, "tuned"], ours)
    return [seconds_of(*command, folder=folder, CUDA_VISIBLE_DEVICES="") for command in commands]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--models", nargs="+", help="default: all")
    parser.add_argument("--size", type=int, help="default: the study's")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--be-tune", help=argparse.SUPPRESS)  # the baseline to be, in the current folder
    given = parser.parse_args()
    workload = GRIDS[given.study].workload
    size = given.size or workload.params().image_size
    if given.be_tune:
        run_tune(Path.cwd(), given.study, given.models[0], given.be_tune, size, given.epochs)
        return

    from workloads.training.precision import has_bfloat16

    print(f"{CORES} cores; tuned and foldsweep run in {'bf16' if has_bfloat16('cpu') else 'fp32'}")
    for model in given.models or workload.models():
        with tempfile.TemporaryDirectory() as folder:
            plain, tuned, ours = compare(Path(folder), given.study, model, size, given.epochs)
        print(
            f"{model}: plain {plain:.0f} s, tuned {tuned:.0f} s, foldsweep {ours:.0f} s "
            f"({plain / ours:.2f}× plain, {tuned / ours:.2f}× tuned)",
            flush=True,
        )


if __name__ == "__main__":
    main()
