"""Shows a run's progress: live on a terminal, and as plain lines anywhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

LINE_SECONDS = 30
MOST_BARS = 16
COLOURS = {"done": "green", "running": "cyan", "pending": "default", "failed": "red", "blocked": "yellow"}


@dataclass(frozen=True)
class Bar:
    label: str
    fraction: float | None
    detail: str = ""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def tally(counts: Mapping[str, int]) -> Text:
    return Text(", ").join(
        Text(f"{counts[state]} {state}", colour) for state, colour in COLOURS.items() if counts.get(state)
    )


class Display:
    def __init__(self) -> None:
        self._console = Console(file=sys.stdout, highlight=False)
        self._live: Live | None = None
        self._line_time = time.monotonic()
        self._preparing = ""

    def say(self, message: str, style: str = "") -> None:
        with suppress(OSError):  # a closed terminal or pipe must not cost the cells their checkpoints
            if self._console.is_terminal:
                self._console.print(Text(message, style), soft_wrap=True)
            else:
                print(message, flush=True)

    def say_in_pipe(self, message: str) -> None:
        """For what a terminal shows in its live part."""
        if not self._console.is_terminal:
            self.say(message)

    def preparing(self, label: str, done: int, total: int) -> None:
        if label != self._preparing and not done:
            self.say_in_pipe(f"Preparing {label}")
        self._preparing = label
        self._draw(Text("Preparing"), [Bar(label, done / total if total else None, f"{done}/{total}")])

    def update(self, counts: Mapping[str, int], bars: Sequence[Bar], seconds_left: float | None) -> None:
        head = tally(counts) + Text("" if seconds_left is None else f"; about {duration(seconds_left)} left")
        self._draw(head, bars)
        if time.monotonic() - self._line_time >= LINE_SECONDS:
            self._line_time = time.monotonic()
            self.say_in_pipe(head.plain)

    def clear(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def _draw(self, head: Text, bars: Sequence[Bar]) -> None:
        if not self._console.is_terminal:
            return
        table = Table.grid(padding=(0, 2))
        for bar in bars[:MOST_BARS]:
            drawn = ProgressBar(None if bar.fraction is None else 1, bar.fraction or 0, width=24)
            table.add_row(
                Text(bar.label, no_wrap=True, overflow="ellipsis"), drawn, Text(bar.detail, no_wrap=True)
            )
        parts: list[RenderableType] = [head, table]
        parts += [Text(f"and {len(bars) - MOST_BARS} more")] if len(bars) > MOST_BARS else []
        if self._live is None:
            self._live = Live(console=self._console, transient=True, refresh_per_second=4)
            self._live.start()
        self._live.update(Group(*parts))
