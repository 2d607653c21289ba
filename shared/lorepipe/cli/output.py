"""Writing the stream, and working out the exit code from what was written."""

import os
import sys
from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from lorepipe import wire
from lorepipe.printable import one_line

CLEAN, FINDING, FAILED, PARTIAL = 0, 1, 2, 3
_BEST_TO_WORST = (CLEAN, PARTIAL, FINDING, FAILED)
_STATUS_OF: dict[type[wire.Line], int] = {
    wire.Match: FINDING,
    wire.Violation: FINDING,
    wire.Approval: FINDING,
    wire.Rejection: FINDING,
    wire.Gap: PARTIAL,
    wire.Error: FAILED,
}
_ASIDES = (wire.Notice, wire.Gap, wire.Error)


class Output:
    """A tool's stdout: JSON Lines, or text for people with its asides on stderr."""

    def __init__(self, tool: str, *, as_text: bool, is_query: bool = False) -> None:
        self.tool = tool
        self.as_text = as_text
        self.status = CLEAN
        self._is_query = is_query
        self._statuses = {CLEAN}
        self._counts: dict[str, int] = {}
        self._asides: list[wire.Line] = []
        self._encode = msgspec.json.Encoder().encode
        self._stdout = open(1, "wb", buffering=1 << 16, closefd=False)  # noqa: SIM115
        self.write(wire.Begin(tool))

    @property
    def asides(self) -> list[wire.Line]:
        """The notices, gaps and errors so far, a piped stream's included."""
        return list(self._asides)

    def write(self, line: wire.Line) -> None:
        if isinstance(line, _ASIDES):
            line = _masked(line)
            # Two stages of a pipe often see the same gap.
            if line in self._asides:
                return
            self._asides.append(line)
        has_failed = isinstance(line, wire.Check) and line.status == "fail"
        status = FINDING if has_failed else _STATUS_OF.get(type(line))
        if status and not (status == FINDING and self._is_query):
            self.worsen(status)
        if not self.as_text:
            self._stdout.write(self._encode(line) + b"\n")
        elif isinstance(line, _ASIDES):
            self.tell(line)
        else:
            self._show(line, self._stdout)

    def write_all(self, lines: Iterable[wire.Line]) -> None:
        for line in lines:
            self.write(line)
        self.flush()

    def include(self, lines: Iterable[wire.Line]) -> None:
        """Write lines that a document will show: in text mode, they only set the exit code."""
        for line in lines:
            if not self.as_text or isinstance(line, _ASIDES):
                self.write(line)
            else:
                self.worsen(_STATUS_OF.get(type(line), CLEAN))

    def print(self, text: str) -> None:
        """Write a document that is the tool's whole answer in text mode."""
        self._stdout.write(text.encode())

    def fail(self, message: str) -> None:
        """Report an error of this tool's own: on the stream, and always on stderr."""
        error = wire.Error(one_line(message))
        self.write(error)
        if not self.as_text:
            self.tell(error)

    def tell(self, line: wire.Line) -> None:
        """Say something on stderr, after what stdout holds so far."""
        self.flush()
        self._show(_masked(line), sys.stderr.buffer, prefix=f"{self.tool}: ")
        sys.stderr.flush()

    def worsen(self, status: int) -> None:
        self._statuses.add(status if status in _BEST_TO_WORST else FAILED)
        self.status = max(self._statuses, key=_BEST_TO_WORST.index)

    def forgive_findings(self) -> None:
        """Let the findings so far leave the exit code alone. Gaps and errors still count."""
        self._statuses.discard(FINDING)
        self.worsen(CLEAN)

    def count(self, **counts: int) -> None:
        """Add to the counts of the `end` line."""
        for name, count in counts.items():
            self._counts[name] = self._counts.get(name, 0) + count

    def flush(self) -> None:
        self._stdout.flush()

    def close(self) -> None:
        self.write(wire.End(self.status, **self._counts))
        self.flush()

    def _show(self, line: wire.Line, stream: BinaryIO, prefix: str = "") -> None:
        from lorepipe.render.lines import render

        colour = stream.isatty() and not os.environ.get("NO_COLOR")
        if text := render(line, colour=colour):
            stream.write(f"{prefix}{text}\n".encode())


def _masked(line: wire.Line) -> wire.Line:
    """An aside may quote an argument, or git quoting a remote's address with its password."""
    from lorepipe.protocol.secrets import mask

    if isinstance(line, wire.Gap | wire.Notice):
        return type(line)(line.reason, mask(line.detail))
    return wire.Error(mask(line.message)) if isinstance(line, wire.Error) else line
