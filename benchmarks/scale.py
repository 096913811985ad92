"""Really runs sweeps of many empty cells, and times the commands on their stores.

    python -m benchmarks.scale 1000 10000

With --s3 the finished records are also copied to a local moto server, to count `status`'s requests.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.overhead import mirrored_points, write_sweep
from benchmarks.processes import seconds_of


def watched_run(sweep: Path) -> tuple[float, float, int]:
    """Seconds; and the driver's own processor seconds and peak resident bytes."""
    began, busy, peak = time.perf_counter(), 0.0, 0
    driver = psutil.Popen([sys.executable, "-m", "orchestrator", "run", sweep], stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.Error):
            busy, peak = sum(driver.cpu_times()[:2]), max(peak, driver.memory_info().rss)
        time.sleep(0.2)
    assert driver.returncode == 0
    return time.perf_counter() - began, busy, peak


def requests_of_status(folder: Path, cells: int) -> Counter[str]:
    from botocore.client import BaseClient

    from orchestrator.planning.reading import read_sweep
    from orchestrator.scheduling.inspection import view_sweep
    from orchestrator.store.places import open_blobs
    from orchestrator.store.transfer import files_beneath, upload_files
    from tests.services import moto_server, new_bucket

    keys = {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_EC2_METADATA_DISABLED": "true"}
    with moto_server() as endpoint, mock.patch.dict(os.environ, keys, AWS_ENDPOINT_URL=endpoint):
        bucket = new_bucket(endpoint)
        read = ("records/", "index", "format", "sweeps/overhead/leases", "sweeps/overhead/plan")
        files = {name: path for name, path in files_beneath(folder / "runs").items() if name.startswith(read)}
        upload_files(open_blobs(bucket), "runs", files)
        sweep = read_sweep(write_sweep(folder, cells, f"{bucket}/runs"))
        with mock.patch.object(
            BaseClient, "_make_api_call", autospec=True, side_effect=BaseClient._make_api_call
        ) as calls:
            view = view_sweep(sweep)
            assert all(view.outcome(cell).state == "done" for cell in view.listed())
        return Counter(call.args[1] for call in calls.call_args_list)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--s3", action="store_true")
    given = parser.parse_args()
    for cells in given.sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            sweep = write_sweep(folder, cells)
            seconds, busy, peak = watched_run(sweep)
            points = mirrored_points(folder / "runs/mlflow/mlflow.db")
            print(f"{cells} cells: {seconds / cells * 1000:.0f} ms a cell, {points} points in MLflow")
            print(f"  driver: {busy / cells * 1000:.1f} processor ms a cell, {peak / 1e6:.0f} MB", flush=True)
            for command in (["plan", "--json"], ["status", "--json"], ["run"]):
                print(
                    f"  {command[0]}: {seconds_of('-m', 'orchestrator', *command, sweep, folder=folder):.2f} s",
                    flush=True,
                )
            if given.s3:
                print(f"  S3 requests for status: {dict(requests_of_status(folder, cells))}", flush=True)


if __name__ == "__main__":
    main()
