"""Prints each check as it is made, and counts the problems."""

from __future__ import annotations

from orchestrator.scheduling.display import Display
from orchestrator.tracking.target import without_credentials


class Findings:
    def __init__(self) -> None:
        self.display = Display()
        self.problems = 0

    def ok(self, subject: str, detail: str) -> None:
        self._say("ok", subject, detail, "green")

    def unsure(self, subject: str, detail: str) -> None:
        self._say("?", subject, detail, "yellow")

    def problem(self, subject: str, detail: str) -> None:
        self.problems += 1
        self._say("FAIL", subject, detail, "red")

    def conclude(self) -> int:
        """Gives the exit status."""
        self.display.say(f"\n{self.problems or 'No'} problem{'s' * (self.problems != 1)} found.", "bold")
        return int(self.problems > 0)

    def _say(self, mark: str, subject: str, detail: str, style: str) -> None:
        indented = detail.strip().replace("\n", "\n        ")
        self.display.say(without_credentials(f"{mark:<5} {subject}: {indented}"), style)
