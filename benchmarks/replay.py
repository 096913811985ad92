"""Replays the real scheduler on the papers' grid, on simulated GPUs: `python -m benchmarks.replay`."""

import argparse
import random
from statistics import mean

from benchmarks.simulation import GB, Simulation, Truth, machine
from orchestrator.contract import Cell
from orchestrator.planning.measurements import Kind, Measurements
from orchestrator.scheduling.board import Work
from orchestrator.scheduling.scheduler import Scheduler
from workloads.architectures import UGI_MODELS
from workloads.gan.catalogue import DISCRIMINATOR, GENERATORS

# As published: GB of GPU memory, then minutes for 150 epochs on the study's own dataset and on EDD2020.
UGI = {
    "unet": (3.3, 82.79, 10.35),
    "resnet-unet": (2.0, 57.03, 6.69),
    "convnext-upernet": (2.5, 77.63, 8.84),
    "m2snet": (2.5, 89.83, 9.15),
    "dilated-segnet": (3.2, 98.38, 10.71),
    "pranet": (1.8, 84.06, 8.18),
    "swinv2-upernet": (2.7, 89.07, 8.96),
    "setr-mla": (3.0, 71.40, 9.18),
    "segformer": (2.0, 71.93, 8.04),
    "transunet": (4.5, 107.16, 12.87),
    "pvtv2-emcad": (2.5, 85.03, 9.08),
    "fcbformer": (8.1, 163.76, 18.44),
    "swin-umamba": (6.0, 162.35, 20.68),
    "swin-umamba-d": (5.3, 148.57, 17.46),
    "umamba-bot": (2.9, 91.31, 11.03),
    "umamba-enc": (3.1, 97.68, 12.07),
    "vm-unetv2": (3.2, 108.95, 12.12),
}
UGI_IMAGES = {"ugi-self": 3313, "edd2020": 386}
MEDICAL = {"bccd": 1328, "chest-xray": 704, "cvc": 612, "busi": 780, "kvasir-seg": 1000, "sessile": 196}
MVTEC = {"bottle": 83, "cable": 150, "carpet": 117, "hazelnut": 110, "leather": 124, "metal-nut": 115}
MVTEC |= {"pill": 167, "toothbrush": 42, "wood": 79, "zipper": 151}
GAN_IMAGES = MEDICAL | {name: 8 * count for name, count in MVTEC.items()}  # turned and flipped

# Assumed.
GAN_FLOPS = 1e13  # a second, for one cell alone
GAINS = (2.0, 1.3)  # the throughput of a packed GPU over that of one cell: gan, ugi
GPU_GB, GPUS_PER_MACHINE, CORES_PER_GPU, HOST_GB_PER_GPU = 24, 8, 8, 32
START_UP, TRANSFER_SECONDS, PROFILE_SECONDS = 15, 10, 60
SCATTER = 0.03  # each cell's time is off by up to this much
HOURS_BETWEEN_LOSSES = 8


def papers_grid(gains, seed):
    """The cells in the order of the sweep file, each with the guess that planning makes of its work."""
    truths, scatter = {}, random.Random(seed).uniform

    def add(amount, seconds, gain, memory, **fields):
        cell = Cell(f"cell-{len(truths)}", architecture=fields["model"], **fields)
        work = Work(cell, Kind.of(cell, ""), amount, on_gpu=True, exclusive=cell.kind == "profile")
        truths[work] = Truth(seconds * scatter(1 - SCATTER, 1 + SCATTER), gain, memory * GB, 3 * GB, START_UP)
        return cell.id

    for model, generator in GENERATORS.items():
        for dataset, images in GAN_IMAGES.items():
            flops = 0.8 * images * 50 * (3 * generator.gflops + 8 * DISCRIMINATOR.gflops) * 2e9
            for _fold in range(5):
                add(flops, flops / GAN_FLOPS, gains[0], 2, workload="gan", model=model, eval_dataset=dataset)
    for model, (memory, *minutes) in UGI.items():
        same = {"gain": gains[1], "memory": memory + 0.8, "workload": "ugi", "model": model}
        for (dataset, images), time in zip(UGI_IMAGES.items(), minutes, strict=True):
            flops = 0.7 * images * 150 * 3 * UGI_MODELS[model].gflops * 2e9
            for _seed in range(3):
                trained = add(flops, time * 60, eval_dataset=dataset, **same)
                if dataset == "ugi-self":
                    add(flops / 15_000, TRANSFER_SECONDS, kind="transfer", upstream=trained, **same)
        add(1e13, PROFILE_SECONDS, kind="profile", **same | {"gain": 1})
    return truths


def lower_bound(truths, gpus):
    """The larger of all the work spread over perfectly packed GPUs, and the longest chain of cells."""
    chains = {}
    for work, truth in truths.items():
        chains[work.cell.id] = chains.get(work.cell.upstream, 0) + truth.start_up + truth.seconds
    return max(sum(truth.seconds / truth.gain for truth in truths.values()) / gpus, *chains.values())


class FirstInFirstOut(Scheduler):
    """Starts cells in the file's order on the emptiest GPU. It is given each cell's true gain and memory."""

    def __init__(self, truths):
        super().__init__(list(truths), Measurements(), retries=1)
        self._truths, self._position = truths, {work: number for number, work in enumerate(truths)}

    def place(self, now):
        started = []
        for work in sorted(self.waiting(True), key=self._position.get):
            fitting = [device for device in self.devices.values() if self._fits(work, device)]
            if not fitting:
                break
            started.append(self.start(work, min(fitting, key=self._load), now))
        return started

    def _load(self, device):
        return sum(1 / self._truths[running.work].gain for running in device.running.values())

    def _fits(self, work, device):
        works = [work, *(running.work for running in device.running.values())]
        memory = sum(self._truths[each].gpu_memory for each in works)
        return not device.running or (
            not work.exclusive and self._load(device) < 1 and memory <= device.memory
        )


def replay(gpus, *, fifo=False, spot=False, gains=GAINS, seed=0):
    """The hours that the grid takes, and their lower bound."""
    truths = papers_grid(gains, seed)
    scheduler = FirstInFirstOut(truths) if fifo else Scheduler(list(truths), Measurements(), retries=1)
    simulation = Simulation(
        scheduler, truths, hours_between_losses=HOURS_BETWEEN_LOSSES if spot else float("inf"), seed=seed
    )
    for first in range(0, gpus, GPUS_PER_MACHINE):
        count = min(gpus - first, GPUS_PER_MACHINE)
        simulation.add(machine(f"m{first}", [GPU_GB] * count, CORES_PER_GPU * count, HOST_GB_PER_GPU * count))
    simulation.run()
    assert sum(verdict.what == "done" for verdict in simulation.verdicts) == len(truths)
    return simulation.now / 3600, lower_bound(truths, gpus) / 3600


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, nargs="+", default=[1, 8, 64])
    parser.add_argument("--gains", type=float, nargs=2, default=GAINS, metavar=("GAN", "UGI"))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print(
        f"Simulated, at gains of {options.gains}. Time over the bound: mean (worst) of {options.seeds} seeds.\n"
    )
    print(
        "| GPUs | Bound, h | foldsweep | First in, first out | foldsweep, spot | First in, first out, spot |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for gpus in options.gpus:
        columns = []
        for spot, fifo in ((False, False), (False, True), (True, False), (True, True)):
            runs = [
                replay(gpus, fifo=fifo, spot=spot, gains=options.gains, seed=n) for n in range(options.seeds)
            ]
            over = [hours / bound - 1 for hours, bound in runs]
            columns.append(f"{mean(over):+.1%} ({max(over):+.1%})")
        print(f"| {gpus} | {mean(bound for _, bound in runs):.2f} | {' | '.join(columns)} |", flush=True)


if __name__ == "__main__":
    main()
