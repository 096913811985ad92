"""The driver's actors. Pending ones are the demand that Ray's autoscaler sees, and die with the driver."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import ray
from ray._private.state import available_resources_per_node, state
from ray.exceptions import RayError

from orchestrator.execution import autoscaler
from orchestrator.execution.actor import DeviceActor, Greeting
from orchestrator.execution.job import News

POLL_SECONDS = 0.5
AUTOSCALER_START_SECONDS = 20
_Actor = ray.remote(DeviceActor)


@dataclass(eq=False)
class Member:
    handle: Any
    on_gpu: bool
    node: str = ""
    cores: int = 0
    greeting: Greeting | None = None
    asked: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Lost:
    reason: str


class Pool:
    def __init__(self, preload: Sequence[str], store: str, proof_key: str) -> None:
        self._preload, self._greeting = preload, (store, proof_key)
        self._replies: dict[Any, Member] = {}
        self.nodes: dict[str, dict[str, float]] = {}
        self.look()

    @property
    def members(self) -> list[Member]:
        return list(self._replies.values())

    @property
    def gpus_present(self) -> int:
        return int(sum(resources.get("GPU", 0) for resources in self.nodes.values()))

    def look(self) -> set[str]:
        """Update `nodes`, and give those that Ray is draining."""
        draining = set(state.get_draining_nodes())
        alive = (node for node in ray.nodes() if node["Alive"] and node["NodeID"] not in draining)
        self.nodes = {node["NodeID"]: node["Resources"] for node in alive}
        return draining

    def could_add_gpus(self) -> bool:
        """With no GPU up, the only way to find out is to ask for one.

        On a bare head, this leaves a request standing, so that a first worker comes if any can.
        """
        if self.gpus_present or (self.has_cpus() and not autoscaler.is_reporting()):
            return autoscaler.is_reporting()
        self.want_gpus(1)
        autoscaler.within(AUTOSCALER_START_SECONDS, lambda: autoscaler.is_reporting() or self.has_a_worker())
        if not autoscaler.is_reporting():
            return False
        if not autoscaler.finds_gpus_infeasible():
            return True
        self.want_gpus(0)
        self.want_cpus(not self.has_a_worker())
        return False

    def has_a_worker(self) -> bool:
        self.look()
        return bool(self.gpus_present) or self.has_cpus()

    def has_cpus(self) -> bool:
        return any(resources.get("CPU") for resources in self.nodes.values())

    def want_gpus(self, count: int) -> None:
        """Adds actors, or withdraws pending ones. One that has its GPU leaves only by `dismiss`."""
        members = [member for member in self.members if member.on_gpu]
        for _ in range(count - len(members)):
            self._add(Member(None, on_gpu=True), num_gpus=1, num_cpus=0)
        pending = [member for member in members if member.greeting is None]
        for member in pending[::-1][: max(len(members) - count, 0)]:
            self.dismiss(member)

    def want_cpus(self, wanted: bool) -> None:
        """One actor a node, which takes the cores that are free there. With no such node, one is asked for."""
        members = [member for member in self.members if not member.on_gpu]
        for member in members:
            if member.greeting is None and (not wanted or (member.node and member.node not in self.nodes)):
                self.dismiss(member)  # one that is bound to a dead node would stay pending for ever
        if not wanted or any(not member.node for member in members):
            return  # one that is bound to no node must land first, or a node could get two
        offering = {node for node, resources in self.nodes.items() if resources.get("CPU")}
        if not offering:
            self._add(Member(None, on_gpu=False), num_cpus=1)
        vacant = offering - {member.node for member in members}
        free = available_resources_per_node() if vacant else {}
        for node in vacant:
            if cores := int(free.get(node, {}).get("CPU", 0)):
                self._add(
                    Member(None, False, node, cores), num_cpus=cores, label_selector={"ray.io/node-id": node}
                )

    def dismiss(self, member: Member) -> None:
        self._replies = {reply: other for reply, other in self._replies.items() if other is not member}
        ray.kill(member.handle)

    def hear(self, seconds: float) -> Iterator[tuple[Member, Greeting | News | Lost]]:
        if not self._replies:
            time.sleep(seconds)
            return
        ray.wait(list(self._replies), timeout=seconds)
        for reply in ray.wait(list(self._replies), num_returns=len(self._replies), timeout=0)[0]:
            if (member := self._replies.pop(reply, None)) is None:
                continue
            try:
                heard = ray.get(reply)
            except RayError as error:
                ray.kill(member.handle)
                yield member, Lost(str(error).strip())
                continue
            if isinstance(heard, Greeting):
                self.look()
                member.greeting, member.node = heard, heard.node
                member.cores = member.cores or max(int(self.nodes.get(heard.node, {}).get("CPU", 0)), 1)
            self._replies[member.handle.poll.remote(POLL_SECONDS)] = member
            yield member, heard

    def _add(self, member: Member, **resources: Any) -> None:
        options = _Actor.options(max_concurrency=4, max_restarts=0, **resources)
        member.handle = options.remote(self._preload, member.on_gpu)
        self._replies[member.handle.greet.remote(*self._greeting)] = member
