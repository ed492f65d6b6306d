"""Progress on standard error: a live bar in a terminal, an occasional line in a log."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Self

SECONDS_BETWEEN_LOG_LINES = 20
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "SLURM_PROCID")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    """A context manager for one piece of long work. `total` is None when it is unknown."""

    def __init__(self, title: str, total: float | None) -> None:
        self.title, self.total = title, total
        # Of a job's processes, only the first shows progress.
        self._shown = all(os.environ.get(name, "0") == "0" for name in _RANK_VARIABLES)
        self._live = self._shown and sys.stderr.isatty()
        self._last_line = time.monotonic()
        if not self._live:
            return
        from rich import console, progress  # Slow to import, and a log shows no bar.

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console.Console(stderr=True),
            refresh_per_second=2,
        )
        self._task = self._bar.add_task(title, total=total, note="")

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def update(self, done: float, note: str = "") -> None:
        if self._live:
            self._bar.update(self._task, completed=done, note=note)
        elif self._shown and time.monotonic() - self._last_line > SECONDS_BETWEEN_LOG_LINES:
            self._last_line = time.monotonic()
            amount = f"{done / self.total:.0%}" if self.total else f"{done:,.0f}"
            say(f"{self.title}: {amount} {note}".rstrip())


def with_progress[T](items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    with Progress(title, total) as progress:
        for done, item in enumerate(items, 1):
            yield item
            progress.update(done)
