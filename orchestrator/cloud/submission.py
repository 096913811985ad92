"""One `ray submit` of a sweep: start its driver in the background, or attach to the one that is there."""

from __future__ import annotations

import json
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from orchestrator import api
from orchestrator.cloud.background import Background
from orchestrator.cloud.idle import head_in_use, idle_minutes, let_head_stop, start_warden
from orchestrator.contract import NO_TRACEBACK, BadInput, StoreError, fingerprint
from orchestrator.doctor.checkup import examine
from orchestrator.doctor.findings import Findings
from orchestrator.execution.cluster import connected
from orchestrator.execution.shared_store import refuse_unshared_store
from orchestrator.planning.code import source_hash
from orchestrator.planning.expand import make_plan
from orchestrator.planning.places import store_place, sweep_folder
from orchestrator.planning.pushed import Pushed
from orchestrator.planning.selection import select
from orchestrator.planning.sweep import Sweep
from orchestrator.scheduling.changes import answer_from, settle_changes
from orchestrator.scheduling.inspection import view_sweep
from orchestrator.store.machine import cache_folder, machine_lock
from orchestrator.store.places import open_blobs
from orchestrator.tracking.target import without_credentials

LOG_SECONDS = 30


@dataclass(frozen=True)
class Request:
    only: str = ""
    redo: bool = False
    keep: bool = False
    address: str = "auto"
    keep_head: bool = False


def submit(sweep: Sweep, request: Request) -> int:
    """Gives the exit status of the sweep's driver, or 0 if Ctrl-C leaves it running."""
    answer_from(request.redo, request.keep)  # refuses both, before a running sweep is touched
    # The driver inherits this. It also holds here until that has started, since another may be stopped for it.
    on_hangup = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    driver, is_new = _find_or_start(sweep, request)
    signal.signal(signal.SIGHUP, on_hangup)
    print("Closing this connection leaves the sweep running, and so does Ctrl-C. `foldsweep stop` ends it.")
    try:
        status = driver.watch(from_start=is_new)
    except KeyboardInterrupt:
        print("\nIt is still running. Submit it again to watch.")
        return 0
    if status is None:
        print("The driver was killed. Submit the sweep again, and it goes on from the checkpoints.")
    return 1 if status is None else status


def examine_on_head(sweep: Sweep, only: str, address: str) -> int:
    findings = Findings()
    with head_in_use():
        if pushed := Pushed.of(sweep):
            pushed.place_code(sweep.folder)
        if minutes := idle_minutes():
            _check_head_can_stop()
            start_warden()
            findings.ok("head", f"it may stop itself, and will when it has been idle for {minutes:g} minutes")
        examine(sweep, findings, only=only, address=address)
    return findings.conclude()


def _find_or_start(sweep: Sweep, request: Request) -> tuple[Background, bool]:
    folder = cache_folder() / "submissions" / fingerprint([store_place(sweep), sweep.name])
    with machine_lock(str(folder)):
        if idle_minutes():
            start_warden()
        pushed = Pushed.of(sweep)
        if pushed:
            pushed.place_code(sweep.folder)
        purpose = {"edition": _edition(sweep, pushed), "request": json.dumps(asdict(request))}
        if (driver := Background.latest(folder)) and driver.is_live:
            if driver.purpose["edition"] == purpose["edition"]:
                print(f"{sweep.name} is already running here. Attaching to it.")
                if driver.purpose != purpose:
                    print("It keeps the options that it was started with. To change them, stop it first.")
                return driver, False
            _check_edit(sweep, request)
            print(f"{sweep.name} has changed. Its running cells checkpoint, and then the new one takes over.")
            driver.stop()
        if pushed:
            print(f"Files that are not on this machine are those pushed at {pushed.time}.")
        return Background.start(folder, purpose, partial(_drive, sweep, request)), True


def _edition(sweep: Sweep, pushed: Pushed | None) -> str:
    script = {"": sweep.file} if sweep.file else {}
    described = json.dumps(sweep.model_dump(), default=lambda value: type(value).__name__)
    return fingerprint([described, source_hash(script), pushed.stamp if pushed else ""])


def _check_edit(sweep: Sweep, request: Request) -> None:
    """A mistake in an edit must not stop the sweep that is running."""
    try:
        plan = make_plan(sweep)
        chosen = select(plan.cells, request.only)
        if not (request.redo or request.keep):
            settle_changes([plan.tasks[cell.id] for cell in chosen], view_sweep(sweep, plan), None)
    except BadInput as mistake:
        raise BadInput(f"{mistake}\nThe sweep goes on as it was last submitted.") from None


def _drive(sweep: Sweep, request: Request, log: Path) -> int:
    with head_in_use(), _kept_in_store(log, sweep):
        status = _run(sweep, request)
        if not status:
            print(f"The report is in {store_place(sweep)}/{sweep_folder(sweep)}/report.")
        if (minutes := idle_minutes()) and (status or request.keep_head):
            print(f"The cluster stops itself once it has been idle for {minutes:g} minutes.")
        elif minutes:
            print("The cluster stops itself now, unless something else is running. `ray up` starts it again.")
            let_head_stop()
    return status


def _run(sweep: Sweep, request: Request) -> int:
    try:
        with connected(request.address):  # these three can fail before any dataset is fetched
            refuse_unshared_store(store_place(sweep), request.address)
        _check_head_can_stop()
        return api.run(
            sweep, only=request.only, redo=request.redo, keep=request.keep, address=request.address
        )
    except NO_TRACEBACK as error:
        print(f"Error: {error}")
        return 2
    except Exception:
        traceback.print_exc()
        return 1


def _check_head_can_stop() -> None:
    if idle_minutes():
        from orchestrator.cloud.ec2 import Ec2Cluster

        Ec2Cluster().check_rights()


@contextmanager
def _kept_in_store(log: Path, sweep: Sweep) -> Iterator[None]:
    """The head's disk may be out of reach by the time that anyone asks what happened."""
    blobs, ended = open_blobs(store_place(sweep)), threading.Event()

    def send() -> None:
        text = without_credentials(log.read_text(errors="replace"))
        if blobs.folder is None or blobs.folder.exists():  # a folder that was refused is not made for this
            with suppress(StoreError):
                blobs.put(f"{sweep_folder(sweep)}/logs/{log.name}", text.encode())

    def keep_sending() -> None:
        while not ended.wait(LOG_SECONDS):
            send()

    sender = threading.Thread(target=keep_sending, daemon=True)
    sender.start()
    try:
        yield
    finally:
        ended.set()
        sender.join()
        send()
