"""How fast a dataset is prepared, against a plain Pillow loop, and how that time grows.

    python benchmarks/prepare.py [FOLDER] [--images 100] [--repeats 5]

FOLDER is any dataset with one mask per image. Without it, JPEG pairs of Kvasir-SEG's sizes are generated.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from orchestrator.contract import DatasetSpec
from orchestrator.planning.files import LocalFiles
from workloads.data import resize
from workloads.data.generated import generate
from workloads.data.inputs import ImageDataset, Style, identify
from workloads.data.prepare import write_arrays

SIZES: dict[Style, int] = {"gan": 256, "ugi": 224}
FILTERS = {
    "gan": (Image.Resampling.LANCZOS, Image.Resampling.LANCZOS),
    "ugi": (Image.Resampling.BICUBIC, Image.Resampling.NEAREST),
}


def write_jpeg_pairs(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for side in ("images", "masks"):
        (folder / side).mkdir(parents=True)
    for index in range(count):
        image, mask = generate(random, 256, 1)
        size = int(random.integers(560, 690)), int(random.integers(500, 580))
        Image.fromarray(image).resize(size).save(folder / "images" / f"{index}.jpg", quality=85)
        outline = Image.fromarray(mask * np.uint8(255)).resize(size, Image.Resampling.NEAREST)
        outline.convert("RGB").save(folder / "masks" / f"{index}.jpg", quality=95)


def repeat(dataset: ImageDataset, folder: Path, times: int) -> None:
    for side in ("images", "masks"):
        (folder / side).mkdir(parents=True)
    for copy in range(times):
        for index, sample in enumerate(dataset.samples):
            for side, path in (("images", sample.image), ("masks", sample.masks[0].path)):
                shutil.copyfile(path, folder / side / f"{copy}-{index}{path.suffix}")


def pillow_loop(dataset: ImageDataset, style: Style) -> None:
    """The same filters, with no check, hash or file written."""
    size, (for_images, for_masks) = (SIZES[style], SIZES[style]), FILTERS[style]
    for sample in dataset.samples:
        np.asarray(Image.open(sample.image).convert("RGB").resize(size, for_images))
        np.asarray(Image.open(sample.masks[0].path).convert("L").resize(size, for_masks))


def prepare(dataset: ImageDataset, style: Style) -> None:
    resize._bands.cache_clear()
    with tempfile.TemporaryDirectory() as folder:
        write_arrays(dataset, SIZES[style], style, Path(folder), lambda done, total: None)


def best(jobs: list[Callable[[], object]], repeats: int) -> list[tuple[float, float]]:
    """Each job's least wall and CPU seconds. They take turns, so that other load falls on all alike."""
    runs = []
    for job in jobs * repeats:
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [(wall, cpu) for wall, cpu in np.reshape(runs, (repeats, len(jobs), 2)).min(axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FOLDSWEEP_CACHE"] = scratch
        root = Path(scratch)
        files = LocalFiles(root)
        spec = DatasetSpec("one", arguments.folder)
        if arguments.folder is None:
            write_jpeg_pairs(root / "one", arguments.images)
            spec = DatasetSpec("kvasir-seg", root / "one")
        dataset = identify(spec, files)
        print(f"{dataset.size} images, {dataset.layout}, {os.cpu_count()} cores, best of {arguments.repeats}")
        for style in SIZES:
            jobs = [partial(pillow_loop, dataset, style), partial(prepare, dataset, style)]
            plain, ours = best(list(jobs), arguments.repeats)
            print(
                f"{style} at {SIZES[style]} px: Pillow loop {plain[0]:.2f} s ({plain[1]:.2f} s CPU), "
                f"prepare {ours[0]:.2f} s ({ours[1]:.2f} s CPU): {plain[0] / ours[0]:.1f}× faster"
            )

        def from_files(spec: DatasetSpec) -> None:
            prepare(identify(spec, files), "ugi")

        specs = [DatasetSpec("copies", root / f"times-{n}", {"mask_values": "binary"}) for n in (1, 10)]
        for times in (1, 10):
            repeat(dataset, root / f"times-{times}", times)
        small, large = best([partial(from_files, spec) for spec in specs], min(arguments.repeats, 3))
        print(
            "10× the images, recognised and prepared: "
            f"{large[0] / small[0]:.1f}× the time ({large[1] / small[1]:.1f}× CPU)"
        )
        [(again, _)] = best([partial(identify, specs[1], files)], 2)
        print(f"recognising {10 * dataset.size} unchanged images: {again:.2f} s")


if __name__ == "__main__":
    main()
