"""Holds the lease in the background, and says when the run must stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.contract import StoreError
from orchestrator.store.lease import RENEW_SECONDS, Lease, Leases


class Keeper:
    def __init__(self, leases: Leases, lease: Lease) -> None:
        self.lease = lease
        self.key = leases.key(lease)
        self.stop_reason: str | None = None
        self.store_problem: str | None = None
        self._leases = leases
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._thread.start()

    def ask_to_stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason

    def stop_if_spent(self, max_gpu_hours: float | None) -> bool:
        """True if the sweep has used its GPU time."""
        if not max_gpu_hours or self.lease.gpu_seconds < max_gpu_hours * 3600:
            return False
        self.ask_to_stop(f"the sweep has used its `max_gpu_hours` of {max_gpu_hours:g}")
        return True

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """The first signal asks cells to checkpoint. The second ends them at once."""

        def handle(number: int, _frame: object) -> None:
            if self.stop_reason and number != signal.SIGHUP:
                raise KeyboardInterrupt
            self.ask_to_stop(
                "Ctrl-C was pressed" if number == signal.SIGINT else f"{signal.Signals(number).name} came"
            )

        numbers = [signal.SIGINT, signal.SIGTERM]
        numbers += (
            [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
        )  # as under nohup
        in_main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in numbers if in_main}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self.lease.released, self.lease.progress = True, {}
        self.lease.stopped = bool(self.stop_reason)
        with suppress(StoreError):
            self._leases.renew(self.lease)

    def _keep(self) -> None:
        while not self._closed.wait(RENEW_SECONDS):
            try:
                if reason := self._leases.renew(self.lease):
                    self.ask_to_stop(reason)
                self.store_problem = None
            except StoreError as error:
                self.store_problem = str(error)
