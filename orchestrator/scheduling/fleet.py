"""Keeps the scheduler's devices and the pool's actors in step, and the pool as large as the backlog."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from orchestrator.contract import BadInput
from orchestrator.execution.actor import Greeting
from orchestrator.execution.job import STOP_SECONDS, Ended, News
from orchestrator.execution.pool import Lost, Member, Pool
from orchestrator.execution.shared_store import SHARE_THE_STORE
from orchestrator.scheduling.board import Device, Host
from orchestrator.scheduling.scheduler import Scheduler

RESIZE_SECONDS = 1
IDLE_SECONDS = 5
GATHER_SECONDS = 5  # the first GPU up must not get all the cells just before the others arrive
SAY_WAITING_SECONDS = (10, 120, 600)  # and then at every multiple of the last
MOST_FAILED_STARTS = 10


class Fleet:
    def __init__(self, pool: Pool, scheduler: Scheduler, say: Callable[[str], None]) -> None:
        self._pool, self._scheduler, self._say = pool, scheduler, say
        self._devices: dict[Member, Device] = {}
        self._hosts: dict[str, Host] = {}
        self._busy_at: dict[Member, float] = {}
        self._began = time.monotonic()
        self._resized = float("-inf")
        self._starved_since: float | None = None
        self._said_waiting = 0.0
        self._failed_starts = 0

    @property
    def gpus_held(self) -> int:
        return sum(device.is_gpu for device in self._devices.values())

    @property
    def is_gathering(self) -> bool:
        expected = min(self._pool.gpus_present, sum(member.on_gpu for member in self._pool.members))
        return self.gpus_held < expected and time.monotonic() - self._began < GATHER_SECONDS

    def is_complete(self, on_gpu: bool) -> bool:
        """No device that is up is still to join."""
        if on_gpu:
            return self.gpus_held >= self._pool.gpus_present
        return all(member.greeting for member in self._pool.members if not member.on_gpu)

    def actor(self, device: Device) -> Member:
        return next(member for member, held in self._devices.items() if held is device)

    def stop_all(self) -> None:
        self._pool.want_gpus(0)
        for member in self._devices:
            member.handle.drain.remote(STOP_SECONDS)

    def close(self) -> None:
        for member in self._pool.members:
            self._pool.dismiss(member)

    def hear(self, seconds: float) -> Iterator[tuple[Device, News]]:
        for member, heard in self._pool.hear(seconds):
            if isinstance(heard, Greeting):
                self._welcome(member, heard)
            elif isinstance(heard, News):
                yield self._devices[member], heard
            elif device := self._devices.get(member):
                self._say(f"Lost {device.id}. Its cells go on elsewhere from their checkpoints.")
                reason = f"its machine or actor was lost: {heard.reason.splitlines()[-1].strip()}"
                lost = [
                    Ended(cell, "lost", reason, usage=running.usage)
                    for cell, running in device.running.items()
                ]
                yield device, News([], lost, {}, draining=True)
                self._forget(member)
            else:
                self._note_failed_start(heard)

    def resize(self, *, paused: bool = False) -> None:
        """While the queue is `paused`, waiting cells neither hold a device nor ask for one."""
        now = time.monotonic()
        if now - self._resized < RESIZE_SECONDS:
            return
        self._resized = now
        draining = self._pool.look()
        for member, device in list(self._devices.items()):
            if member.node in draining and not device.draining:
                device.draining = True
                member.handle.drain.remote(STOP_SECONDS)
            is_wanted = self._scheduler.waiting(device.is_gpu) and not paused and member.node not in draining
            if device.running or is_wanted:
                self._busy_at[member] = now
            elif now - self._busy_at[member] > IDLE_SECONDS or member.node in draining:
                self._pool.dismiss(member)
                self._forget(member)
        if paused:
            self._pool.want_gpus(0)
            self._pool.want_cpus(False)
            return
        leaving = sum(
            device.is_gpu and device.draining and not device.running for device in self._devices.values()
        )
        self._pool.want_gpus(self._scheduler.gpus_wanted(self._pool.gpus_present) + leaving)
        self._pool.want_cpus(bool(self._scheduler.waiting(False)))
        self._say_if_starved(now)

    def _welcome(self, member: Member, greeting: Greeting) -> None:
        info = greeting.device
        if greeting.store_problem:
            raise BadInput(
                f"the worker {info.host} cannot use the store: {greeting.store_problem}. {SHARE_THE_STORE}"
            )
        host = self._hosts.get(member.node)
        if host is None or not host.devices:
            host = self._hosts[member.node] = Host(info.host, member.cores, greeting.free_host_memory)
        name = f"{info.label} of {info.host} ({member.node[:6]})"
        self._devices[member] = device = Device(name, host, member.on_gpu, info.name, info.memory)
        self._busy_at[member], self._failed_starts = time.monotonic(), 0
        self._scheduler.add_device(device)
        self._scheduler.observe(device, News([], [], {}, greeting.foreign_memory), time.monotonic())

    def _forget(self, member: Member) -> None:
        self._scheduler.remove_device(self._devices.pop(member))
        del self._busy_at[member]

    def _note_failed_start(self, lost: Lost) -> None:
        self._failed_starts += 1
        if self._failed_starts >= MOST_FAILED_STARTS and not self._devices:
            raise BadInput(f"workers cannot start. Is the same foldsweep installed on each?\n{lost.reason}")

    def _say_if_starved(self, now: float) -> None:
        if self._scheduler.running or not self._scheduler.unfinished:
            self._starved_since, self._said_waiting = None, 0
            return
        self._starved_since = self._starved_since or now
        waited, longest = now - self._starved_since, SAY_WAITING_SECONDS[-1]
        due = next((s for s in SAY_WAITING_SECONDS if s > self._said_waiting), self._said_waiting + longest)
        if waited >= due:
            self._said_waiting = due
            what = "a GPU with room" if self._scheduler.waiting(True) else "a free core"
            hint = (
                " If the cloud has no capacity, `ray status` says so." if due > SAY_WAITING_SECONDS[0] else ""
            )
            self._say(f"Waiting for {what}, {waited:.0f} s so far.{hint}")
