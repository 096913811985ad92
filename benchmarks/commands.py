"""Times each command on a dataset of some size, as a new user meets them: nothing is cached at first.

    python -m benchmarks.commands 100 10000

The pictures are generated, at Kvasir-SEG's sizes. `predict` gets a tenth of them.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.prepare import write_jpeg_pairs
from benchmarks.processes import seconds_of
from orchestrator.planning.files import SETTLED_NS

MODEL = """
from torch import nn

def build(classes, image_size):
    return nn.Conv2d(3, classes, 1)
"""
# A model that costs nothing leaves the time that foldsweep itself takes.
SWEEP = """
name: timed
datasets: {pictures: data}
grids: [{workload: ugi, models: 'least:build', datasets: pictures, params: {epochs: 1, lr: 0.1}}]
"""
COMMANDS = [
    "data data",
    "plan sweep.yaml",
    "run sweep.yaml",
    "status sweep.yaml",
    "report sweep.yaml",
    "predict sweep.yaml new --out predicted",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="+")
    for count in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_jpeg_pairs(folder / "data", count)
            (folder / "new").mkdir()
            for picture in sorted((folder / "data/images").iterdir())[::10]:
                shutil.copy(picture, folder / "new")
            (folder / "least.py").write_text(MODEL)
            (folder / "sweep.yaml").write_text(SWEEP)
            time.sleep(SETTLED_NS / 1e9)
            print(f"{count:,} pictures")
            for command in COMMANDS:
                arguments = ("-m", "orchestrator", *command.split())
                seconds = seconds_of(*arguments, folder=folder, FOLDSWEEP_CACHE=str(folder / "cache"))
                print(f"  {command.split()[0]}: {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    main()
