"""Made-up GPUs and a made-up clock, on which the real `Scheduler` runs.

A cell alone takes `seconds` and keeps 1 / `gain` of its GPU busy. Cells that together ask for more than the
whole GPU all slow down alike. The scheduler is told none of this, and learns it as it would from real cells.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.execution.job import Ended, News, Usage
from orchestrator.scheduling.board import Device, Host, Running, Work

GB = 2**30
CLOSE_TICK, FAR_TICK, CLOSE_SECONDS = 6, 300, 30  # devices report often for a while after any change
CHECKPOINT_SECONDS = 60
REPLACEMENT_SECONDS = 180


@dataclass(frozen=True)
class Truth:
    seconds: float
    gain: float = 1
    gpu_memory: float = GB
    host_memory: float = GB
    start_up: float = 0  # before the first step; it takes nothing from the neighbours


@dataclass
class Attempt:
    running: Running
    done: float  # the fraction
    start_up: float
    error: str | None
    shared: bool = False
    has_memory: bool = False
    trained: float = 0  # seconds
    saved: int = 0
    ended: float = math.inf
    ending: str = ""


def machine(name, gpus=(), cores=16, memory=128):
    """The devices of one machine: GPUs of these sizes in GB, or else its CPU."""
    host = Host(name, cores, int(memory * GB))
    made = [Device(f"{name}/gpu{n}", host, True, f"{size} GB", int(size * GB)) for n, size in enumerate(gpus)]
    return made or [Device(f"{name}/cpu", host, False, "cpu")]


@dataclass
class Simulation:
    scheduler: object
    truths: dict[Work, Truth]
    error: Callable[[Work, Device], str | None] = lambda work, device: None
    hours_between_losses: float = math.inf  # for each device, on average
    seed: int = 0
    now: float = 0
    attempts: list[Attempt] = field(default_factory=list)
    verdicts: list = field(default_factory=list)
    losses: int = 0

    def __post_init__(self):
        self._random = random.Random(self.seed)
        self._live, self._saved, self._lost_at, self._back_at = {}, {}, {}, {}
        self._changed = 0.0

    def add(self, devices):
        for device in devices:
            self.scheduler.add_device(device)
            self._live[device] = []
            self._lost_at[device] = self.now + self._random.expovariate(1) * self.hours_between_losses * 3600
        return self

    def run(self, until=math.inf):
        while self.scheduler.unfinished and self.now < until:
            self._start_cells()
            if self._back_at or self.scheduler.running:
                self._advance()
            elif self.scheduler.unfinished and until == math.inf:
                raise RuntimeError(f"stuck with {len(self.scheduler.unfinished)} cells and every device idle")
            else:
                break
        return self

    def _start_cells(self):
        for running in self.scheduler.place(self.now):
            work, device = running.work, running.device
            attempt = Attempt(
                running, self._saved.get(work, 0), self.truths[work].start_up, self.error(work, device)
            )
            self.attempts.append(attempt)
            self._live[device].append(attempt)
            for each in self._live[device]:
                each.shared |= len(self._live[device]) > 1
            self._changed = self.now
        for on_gpu in (False, True):
            while not self._back_at and (oversized := self.scheduler.oversized(on_gpu)):
                self.verdicts += [verdict for work in oversized for verdict in self.scheduler.refuse(work)]

    def _truth(self, attempt):
        return self.truths[attempt.running.work]

    def _slowdown(self, device):
        training = (self._truth(each) for each in self._live[device] if each.start_up <= 0)
        return max(sum(1 / truth.gain for truth in training), 1) if device.is_gpu else 1

    def _advance(self):
        slowdowns = {device: self._slowdown(device) for device in self._live}
        step = CLOSE_TICK if self.now - self._changed < CLOSE_SECONDS else FAR_TICK
        step = min(step, *(time - self.now for time in (*self._lost_at.values(), *self._back_at.values())))
        for device, attempts in self._live.items():
            for each in attempts:
                left = (1 - each.done) * self._truth(each).seconds * slowdowns[device]
                step = min(step, each.start_up if each.start_up > 0 else left)
        self.now += (step := max(step, 1e-6))
        for device in list(self._live):
            for each in self._live[device]:
                self._train(each, step, slowdowns[device])
            self._report(device)
        for device in [device for device, time in self._back_at.items() if time <= self.now]:
            del self._back_at[device]
            self.add([Device(f"{device.id}+", device.host, device.is_gpu, device.name, device.memory)])

    def _train(self, attempt, step, slowdown):
        if attempt.start_up > 0:
            attempt.start_up -= step
            self._changed = self.now
            return
        rate = 1 / (self._truth(attempt).seconds * slowdown)
        attempt.done, attempt.trained = attempt.done + step * rate, attempt.trained + step
        if attempt.trained // CHECKPOINT_SECONDS > attempt.saved:
            attempt.saved = int(attempt.trained // CHECKPOINT_SECONDS)
            self._saved[attempt.running.work] = attempt.done - attempt.trained % CHECKPOINT_SECONDS * rate

    def _report(self, device):
        lost, ended = self._lost_at[device] <= self.now, []
        for each in list(self._live[device]):
            if ending := "lost" if lost else self._ending(each, device):
                self._live[device].remove(each)
                each.ended, each.ending, self._changed = self.now, ending, self.now
                seconds, cell = self.now - each.running.started, each.running.work.cell.id
                ended.append(Ended(cell, ending, each.error or "", seconds, each.shared, self._usage(each)))
        usage = {each.running.work.cell.id: self._usage(each) for each in self._live[device]}
        self.scheduler.observe(device, News([], ended, usage, device.foreign_memory, lost), self.now)
        for each in ended:
            self.verdicts += self.scheduler.settle(each, self.now)
        if lost:
            self.scheduler.remove_device(device)
            del self._live[device], self._lost_at[device]
            self._back_at[device], self.losses = self.now + REPLACEMENT_SECONDS, self.losses + 1

    def _ending(self, attempt, device):
        if attempt.error:
            return "error"
        if not attempt.has_memory:  # it takes all its memory at once, and those that have theirs keep it
            attempt.has_memory = True
            held = [each for other in device.host.devices for each in self._live[other] if each.has_memory]
            on_gpu = sum(self._truth(each).gpu_memory for each in held if each.running.device is device)
            if device.is_gpu and on_gpu + device.foreign_memory > device.memory:
                return "gpu_memory"
            if sum(self._truth(each).host_memory for each in held) > device.host.memory:
                return "host_memory"
        return "done" if attempt.done >= 1 - 1e-9 else None

    def _usage(self, attempt):
        if not attempt.trained or attempt.ending.endswith("memory"):
            return Usage()
        truth = self._truth(attempt)
        gpu_memory = int(truth.gpu_memory) if attempt.running.device.is_gpu else 0
        step = 1 if attempt.done >= 0.02 else None  # the first of 50 epochs is over
        return Usage(min(attempt.done, 1), step, self.now, int(truth.host_memory), gpu_memory, attempt.saved)
