"""A progress bar on stderr that appears only at a terminal, and only when work takes a while."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.3


class ProgressBar:
    def __init__(self, label: str, total: Callable[[], int]) -> None:
        self._label = label
        self._total = total
        self._done = 0
        self._due = time.monotonic() + _QUIET_SECONDS if os.isatty(2) else float("inf")
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._due = float("inf")
        if self._bar:
            self._bar.stop()

    def advance(self, steps: int) -> None:
        self._done += steps
        if time.monotonic() >= self._due:
            self._bar = self._bar or self._start()
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = Progress(*columns, console=Console(stderr=True), transient=True)
        bar.add_task(self._label, total=self._total(), completed=self._done)
        bar.start()
        return bar
