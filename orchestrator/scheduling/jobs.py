"""From planned tasks to what the scheduler and the runners need: work items, inputs and jobs."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.contract import BadInput, Builder, Input, Unavailable, fingerprint
from orchestrator.execution.job import Job, Upstream
from orchestrator.planning.code import slow_imports, source_hash
from orchestrator.planning.datasets import PlainDataset
from orchestrator.planning.files import visible_files
from orchestrator.planning.plan import Plan, Task, sources_of
from orchestrator.scheduling.board import Work
from orchestrator.scheduling.display import Display
from orchestrator.store.inputs import InputBuilder
from orchestrator.store.view import SweepView

GB = 2**30
NO_GPU_HERE = "a grid asks for `device: gpu`, but this machine has no GPU"


def make_work(task: Task, view: SweepView, gpus_offered: bool) -> Work:
    resources, generation = task.source.resources, view.current(task.cell).generation
    return Work(
        cell=task.cell,
        kind=task.kind,
        amount=task.cost.work,
        on_gpu=resources.device == "gpu" or (resources.device == "auto" and gpus_offered),
        cores=resources.cpus,
        exclusive=task.cell.kind == "profile",
        given_host_memory=int(resources.memory_gb * GB) if resources.memory_gb else None,
        given_gpu_memory=int(resources.gpu_memory_gb * GB) if resources.gpu_memory_gb else None,
        failed_before=generation.last in generation.verdicts,
        started_before=bool(generation.claims),
    )


def modules_to_preload(tasks: Sequence[Task]) -> list[str]:
    sources = sources_of(tasks)
    declared = (name for source in sources for name in source.declared.workload.preload)
    own = {file for source in sources for file in source.own_files.values()}
    return list(dict.fromkeys([*declared, *slow_imports(own)]))


@dataclass
class Jobs:
    """`in_place` is for workers that are on this machine: they read the user's code and files where they are."""

    plan: Plan
    view: SweepView
    in_place: bool
    _inputs: dict[str, dict[str, str]] = field(default_factory=dict)
    _copies: dict[object, Input] = field(default_factory=dict)

    def prepare(self, tasks: Sequence[Task], display: Display) -> dict[str, str]:
        """Build every input. Gives the reason for each cell whose inputs cannot be had."""
        try:
            unblocked = [task for task in tasks if task.cell.id not in self.plan.blocked]
            return self._build(unblocked, InputBuilder(self.view.ledger.blobs, display.preparing))
        finally:
            display.clear()

    def _build(self, tasks: Sequence[Task], builder: InputBuilder) -> dict[str, str]:
        unavailable: dict[str, str] = {}
        mistakes: dict[str, str] = {}
        blocked = {}
        for task in tasks:
            try:
                inputs = {**task.inputs(self.plan.files), **self._shipped(task)}
            except Unavailable as reason:
                blocked[task.cell.id] = str(reason)
                continue
            for wanted in inputs.values():
                if wanted.key not in unavailable and wanted.key not in mistakes:
                    try:
                        builder.ensure(wanted)
                    except Unavailable as reason:
                        unavailable[wanted.key] = str(reason)
                    except BadInput as mistake:
                        mistakes[wanted.key] = str(mistake)
                if wanted.key in unavailable or wanted.key in mistakes:
                    blocked[task.cell.id] = unavailable.get(wanted.key, "")
                    break
            self._inputs[task.cell.id] = {name: wanted.key for name, wanted in inputs.items()}
        if mistakes:
            raise BadInput("\n".join(dict.fromkeys(mistakes.values())))
        return blocked

    def job(self, cell: str, driver: str, host_memory: int = 0) -> Job:
        task, sweep = self.plan.tasks[cell], self.plan.sweep
        current = self.view.current(task.cell)
        upstream = None
        if task.cell.upstream:
            source = self.view.current(self.view.cells[task.cell.upstream])
            upstream = Upstream(source.attempt, tuple(source.artifact_sizes()))
        dataset, data = task.source.datasets.get(task.cell.eval_dataset), None
        if isinstance(dataset, PlainDataset) and (path := dataset.spec.path):
            data = str(path) if self.in_place else path.name
        own = task.source.own_files
        roots = [path.parents[name.count("/")] for name, path in own.items()]
        return Job(
            cell=task.cell,
            store=self.view.ledger.blobs.place,
            workload=task.source.declared.reference,
            generation=current.number,
            first_number=current.generation.last + 1,
            driver=driver,
            identity=task.identity,
            inputs=self._inputs[cell],
            data=data,
            upstream=upstream,
            # In place, the cell imports the files as they are now, which may not be as they were planned.
            code=_hash_now(task) if own and self.in_place else task.source.code,
            code_folders=tuple(map(str, dict.fromkeys([sweep.folder, *roots]))) if self.in_place else (),
            checkpoint_every=sweep.checkpoint_every,
            stall_after=sweep.stall_after,
            threads=task.source.resources.cpus,
            host_memory=host_memory,
        )

    def _shipped(self, task: Task) -> dict[str, Input]:
        if self.in_place:
            return {}
        shipped = {}
        if task.source.own_files:
            if task.source.code not in self._copies:
                self._copies[task.source.code] = self._code_input(task)
            shipped["code"] = self._copies[task.source.code]
        dataset = task.source.datasets.get(task.cell.eval_dataset)
        if isinstance(dataset, PlainDataset) and (path := dataset.spec.path):
            if path not in self._copies:
                key = f"copy-{fingerprint([path.name, dataset.content])}"
                self._copies[path] = _copy_input(
                    key, f"copy of {dataset.spec.name}", visible_files(path, path.name)
                )
            shipped["data"] = self._copies[path]
        return shipped

    def _code_input(self, task: Task) -> Input:
        files = dict(task.source.own_files)
        for path in map(self.plan.files.locate, self.plan.sweep.code):
            files |= visible_files(path, self.plan.name_beside(path) or path.name)
        return _copy_input(f"code-{source_hash(files)}", "your code", files)


def _copy_input(key: str, label: str, files: Mapping[str, Path]) -> Input:
    def build(folder: Path, builder: Builder) -> None:
        for done, (name, path) in enumerate(files.items()):
            builder.progress(done, len(files))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)

    return Input(key, label, build, sum(path.stat().st_size for path in files.values()))


def _hash_now(task: Task) -> str:
    try:
        return source_hash(task.source.own_files)
    except OSError:
        return "missing"  # the attempt will fail to import it, and say so
