"""Small sweeps on simulated devices."""

from itertools import count

from benchmarks.simulation import GB, Simulation, Truth
from orchestrator.contract import Cell
from orchestrator.planning.measurements import Kind, Measurements
from orchestrator.scheduling.board import Work
from orchestrator.scheduling.scheduler import Scheduler

_numbers = count()


def cells(number, model="m", *, seconds=600, gain=1, gpu=1, host=1, on_gpu=True, fields=None, **work):
    """Memory is in GB. The amount of work is a true guess of the time."""
    made = {}
    for _ in range(number):
        cell = Cell(
            f"{model}/{next(_numbers)}-0", workload="w", model=model, architecture=model, **fields or {}
        )
        truth = Truth(seconds, gain, gpu * GB, host * GB)
        made[Work(cell, Kind.of(cell, ""), seconds * 1e13, on_gpu, **work)] = truth
    return made


def world(truths, devices, *, retries=1, measured=None, **options):
    scheduler = Scheduler(list(truths), measured or Measurements(), retries)
    return Simulation(scheduler, truths, **options).add(devices)


def known(truths, device="24 GB"):
    """The measurements that an earlier run of such cells would have left."""
    measured = Measurements()
    for work, truth in truths.items():
        measured.record_memory(work.kind, work.on_gpu, int(truth.host_memory), int(truth.gpu_memory))
        for crowd in (1, 2, 4, 8, 16):
            measured.record_speed(
                work.kind, device, crowd, work.amount, truth.seconds * max(crowd / truth.gain, 1)
            )
    return measured


def fates(simulation):
    """The last verdict on each cell."""
    last = {verdict.cell.id: verdict.what for verdict in simulation.verdicts if verdict.what != "notice"}
    return [last.get(work.cell.id) for work in simulation.truths]


def notices(simulation):
    return [verdict.message for verdict in simulation.verdicts if verdict.what == "notice"]


def attempts_at(simulation, work):
    return [attempt for attempt in simulation.attempts if attempt.running.work is work]


def company(simulation, attempt):
    """The attempts that were on its machine when it started, itself included."""
    start, host = attempt.running.started, attempt.running.device.host
    return [
        o
        for o in simulation.attempts
        if o.running.device.host is host and o.running.started <= start < o.ended
    ]


def most_at_once(simulation):
    return max(len(company(simulation, attempt)) for attempt in simulation.attempts)


def endings(simulation):
    return {attempt.ending for attempt in simulation.attempts}
