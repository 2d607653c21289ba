"""Failures that a user can act on, and the size limits that cause some of them."""

from typing import NamedTuple

MIB = 1024 * 1024


class LorepipeError(Exception):
    """The tool cannot run. The message is one sentence that names the cause."""


class Limit(NamedTuple):
    """The most bytes that we accept of one kind of input."""

    kind: str
    size: int

    def __str__(self) -> str:
        return f"the {self.size // MIB} MiB limit for {self.kind}"

    def check(self, size: int, name: str) -> None:
        """Raise if `size` is over the limit. `name` is what the message calls the input."""
        if size > self.size:
            raise LorepipeError(f"{name} is over {self}")


MESSAGE_LIMIT = Limit("a message or note", MIB)
LINE_LIMIT = Limit("a stream line", 16 * MIB)
DIFF_LIMIT = Limit("a diff", 256 * MIB)
TRANSCRIPT_LIMIT = Limit("a transcript", 1024 * MIB)
