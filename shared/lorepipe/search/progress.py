"""How long work is shown, without the library knowing of terminals."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class Advancing(Protocol):
    def advance(self, steps: int) -> None: ...


Bar = Callable[[int], AbstractContextManager[Advancing | None]]
"""Opens a progress bar for this many steps."""


def no_bar(total: int) -> AbstractContextManager[None]:
    return nullcontext()
