"""Times training three ways on one device: plain, tuned and foldsweep. Needs neither Ray nor MLflow.

python -m benchmarks.training gan --out figures.jsonl
python -m benchmarks.training ugi --ways baselines --out figures.jsonl
python -m benchmarks.training ugi --ways foldsweep --out figures.jsonl
python -m benchmarks.training.projection figures.jsonl
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.training import measure
from benchmarks.training.grid import GRIDS
from benchmarks.training.measure import Row
from benchmarks.training.referee import Referee


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=GRIDS)
    parser.add_argument("--out", type=Path, required=True, help="rows are added to this file")
    parser.add_argument("--models", nargs="+", help="default: all")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--step", default="fastest", help="FOLDSWEEP_STEP for foldsweep's cells")
    parser.add_argument("--at-once", nargs="+", type=int, default=[1, 2, 3], help="processes on the device")
    parser.add_argument("--mixed", action="store_true", help="one cell per model, packed with other models")
    parser.add_argument("--processes", type=int, default=12, help="how many get ready together")
    parser.add_argument("--patience", type=float, default=400, help="seconds that they may take")
    parser.add_argument("--profile", action="store_true", help="keep each model's kernel times")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at a tiny size")
    return parser.parse_args()


def groups(items: Sequence, size: int) -> list[Sequence]:
    return [items[start : start + max(1, size)] for start in range(0, len(items), max(1, size))]


def surviving(rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except (EOFError, OSError) as error:
        print(f"a process ended during its turn, so some rows are missing: {error!r}", flush=True)


def baselines(referee: Referee, given: argparse.Namespace) -> Iterator[Row]:
    most = max(given.at_once)
    for models in groups(given.models, given.processes // most):
        teams = [measure.enter_baselines(referee, given.study, model, most) for model in models]
        everyone = [each for team in teams for each in team]
        ready = referee.gather(everyone, given.patience)
        for team in teams:
            if all(each in ready for each in team):
                yield from surviving(measure.time_baselines(referee, team, given.at_once))
        referee.dismiss(everyone)


def foldsweep(referee: Referee, given: argparse.Namespace) -> Iterator[Row]:
    copies = 1 if given.mixed else max(given.at_once)
    for models in groups(given.models, given.processes // copies):
        everyone = [
            referee.enter("foldsweep", given.study, model, way=given.step) for model in models * copies
        ]
        ready = referee.gather(everyone, given.patience)
        referee.dismiss([each for each in everyone if each not in ready])
        yield from surviving(
            measure.time_foldsweep(referee, ready, given.at_once, given.mixed, given.profile)
        )
        referee.dismiss(ready)


WAYS = {"baselines": baselines, "foldsweep": foldsweep}


def main() -> None:
    given = options()
    given.models = given.models or list(GRIDS[given.study].workload.models())
    tiny = {"image_size": 64, "batch_size": 2} if given.rehearse else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Referee(Path(folder), None if tiny else "0", tiny, 4 if tiny else None)) as referee,
        given.out.open("a", buffering=1) as out,
    ):
        device = referee.runners["foldsweep"].info.name
        for way in given.ways:
            for row in WAYS[way](referee, given):
                out.write(json.dumps(row | {"device": device}) + "\n")
                print(
                    f"{row['model']:18}{row['way']:23}{row['at_once']} at once {row['ms']:7.2f} ms",
                    flush=True,
                )


if __name__ == "__main__":
    main()
