"""What every tool shares: its output, common flags, help, exit code and error boundary.

A tool is a `Tool` around a function that takes the parsed arguments and an `Output`. The exit
code follows from the lines that the function writes.
"""

import argparse
import gc
import os
import sqlite3
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import BinaryIO, NoReturn

import msgspec
from msgspec import Struct

from lorepipe import __version__, wire
from lorepipe.errors import LorepipeError
from lorepipe.text import escape_controls

CLEAN, FINDING, FAILED, PARTIAL, INTERRUPTED = 0, 1, 2, 3, 130

_BEST_TO_WORST = (CLEAN, PARTIAL, FINDING, FAILED)
_STATUS_OF: dict[type[wire.Line], int] = {
    wire.Match: FINDING,
    wire.Violation: FINDING,
    wire.Approval: FINDING,
    wire.Rejection: FINDING,
    wire.Gap: PARTIAL,
    wire.Error: FAILED,
}
_DIAGNOSTICS = (wire.Notice, wire.Gap, wire.Error)
_DISK_FAULTS = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk may be full or failing (I/O error)",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "a file cannot be opened; its folder may be read-only or full",
}


class Output:
    """A tool's stdout: JSON Lines, or text with its notices, gaps and errors on stderr."""

    def __init__(self, tool: str, *, as_text: bool, is_query: bool = False) -> None:
        self.tool = tool
        self.as_text = as_text
        self.status = CLEAN
        self._is_query = is_query
        self._statuses = {CLEAN}
        self._counts: dict[str, int] = {}
        self._diagnostics: dict[bytes, wire.Line] = {}
        self._encode = msgspec.json.Encoder().encode
        self._stdout = open(1, "wb", buffering=1 << 16, closefd=False)  # noqa: SIM115
        self.write(wire.Begin(tool))

    @property
    def diagnostics(self) -> list[wire.Line]:
        """The notices, gaps and errors so far, a piped stream's included."""
        return list(self._diagnostics.values())

    def write(self, line: wire.Line) -> None:
        """Write a line, and let it count toward the exit code."""
        if isinstance(line, _DIAGNOSTICS):
            line = _mask_secrets(line)
            # Two stages of a pipe often see the same gap.
            if (encoded := self._encode(line)) in self._diagnostics:
                return
            self._diagnostics[encoded] = line
        has_failed = isinstance(line, wire.Check) and line.status == "fail"
        status = FINDING if has_failed else _STATUS_OF.get(type(line))
        if status and not (status == FINDING and self._is_query):
            self.worsen(status)
        if not self.as_text:
            self._stdout.write(self._encode(line) + b"\n")
        elif isinstance(line, _DIAGNOSTICS):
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
            if not self.as_text or isinstance(line, _DIAGNOSTICS):
                self.write(line)
            else:
                self.worsen(_STATUS_OF.get(type(line), CLEAN))

    def print(self, text: str) -> None:
        """Write a document that is the tool's whole answer in text mode."""
        self._stdout.write(text.encode())

    def fail(self, message: str) -> None:
        """Report an error of this tool's own: on the stream, and always on stderr."""
        error = wire.Error(escape_controls(message))
        self.write(error)
        if not self.as_text:
            self.tell(error)

    def tell(self, line: wire.Line) -> None:
        """Write a line's text on stderr, after what stdout holds so far."""
        self.flush()
        self._show(_mask_secrets(line), sys.stderr.buffer, prefix=f"{self.tool}: ")
        sys.stderr.flush()

    def worsen(self, status: int) -> None:
        """Make the exit code `status`, unless it is already worse."""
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
        """Write the `end` line."""
        self.write(wire.End(self.status, **self._counts))
        self.flush()

    def _show(self, line: wire.Line, stream: BinaryIO, prefix: str = "") -> None:
        from lorepipe.render.text import render

        colour = stream.isatty() and not os.environ.get("NO_COLOR")
        if text := render(line, colour=colour):
            stream.write(f"{prefix}{text}\n".encode())


class Parser(argparse.ArgumentParser):
    """An argument parser that raises `LorepipeError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise LorepipeError(f"{message} (see {self.prog} --help)")

    def read(self, argv: Sequence[str], defaults: argparse.Namespace) -> argparse.Namespace:
        """Parse the arguments. A flag may come between paths, as it may with git."""
        args, rest = self.parse_known_args(argv, argparse.Namespace(**vars(defaults)))
        if not rest:
            return args
        if self._subparsers or any(word.startswith("-") for word in rest):
            self.error(f"unrecognized arguments: {' '.join(rest)}")
        return self.parse_intermixed_args(argv, defaults)


class Tool(Struct, kw_only=True):
    """An executable. Calling it runs it and returns the exit code."""

    name: str
    about: str | None
    example: str
    add_arguments: Callable[[Parser], None]
    run: Callable[[argparse.Namespace, Output], None]
    finding: str | None = None
    """What exit code 1 means. Query tools have none."""
    writes_document: bool = False
    """Whether its text is the answer even in a pipe or a file."""

    def __call__(self, argv: Sequence[str] | None = None, *, verb: str | None = None) -> int:
        """Run the tool, and return its exit code.

        `commitlore` passes `verb`: the tool then prints text, and reads no records from stdin.
        """
        # Imported modules live until exit: scanning them is a fifth of a short run.
        gc.freeze()
        if sys.stdout is None:
            print(f"{self.name}: cannot write the output: stdout is closed", file=sys.stderr)
            return FAILED
        argv = sys.argv[1:] if argv is None else argv
        name = f"commitlore {verb}" if verb else self.name
        as_text = bool(verb) or self.writes_document or os.isatty(1)
        try:
            args = self.parser(name).read(argv, argparse.Namespace(front_door=bool(verb)))
        except LorepipeError as error:
            as_text = "--text" in argv or (as_text and "--json" not in argv)
            return _run_guarded(Output(self.name, as_text=as_text), partial(_fail, error))
        as_text = as_text if args.as_text is None else args.as_text
        out = Output(self.name, as_text=as_text, is_query=self.finding is None)
        return _run_guarded(out, partial(self._run_in_directory, args))

    def parser(self, name: str) -> Parser:
        """Build the parser of the tool's own arguments and the common flags."""
        parser = Parser(
            prog=name,
            description=self.about,
            epilog=self._epilog(),
            formatter_class=_Formatter,
            allow_abbrev=False,
        )
        self.add_arguments(parser)
        add = parser.add_argument_group("common options").add_argument
        add("-C", dest="chdir", action="append", default=[], metavar="DIR", help="run in DIR")
        add("--json", dest="as_text", action="store_const", const=False, help="print JSON Lines")
        add("--text", dest="as_text", action="store_const", const=True, help="print text")
        add("--version", action="version", version=f"{self.name} (lorepipe) {__version__}")
        return parser

    def exit_codes(self) -> dict[int, str]:
        """Return each exit code with its meaning, for the help."""
        ran = {0: "nothing to report", 1: self.finding} if self.finding else {0: "answered"}
        return ran | {2: "could not run", 3: "answered without seeing everything"}

    def _epilog(self) -> str:
        codes = "".join(f"\n  {code}  {meaning}" for code, meaning in self.exit_codes().items())
        return f"example:\n  {self.example}\n\nexit codes:{codes}"

    def _run_in_directory(self, args: argparse.Namespace, out: Output) -> None:
        for directory in filter(None, args.chdir):
            os.chdir(directory)
        self.run(args, out)


def describe(error: Exception) -> str:
    """Return one sentence that tells a user what an exception means."""
    if isinstance(error, LorepipeError):
        return str(error)
    if isinstance(error, sqlite3.OperationalError):
        return _DISK_FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input; give it less, or raise the limit"
    return f"unexpected {type(error).__name__}: {error} (LOREPIPE_DEBUG=1 shows where)"


def parse_count(text: str) -> int:
    """Parse an argument that must be a whole number above 0."""
    if not text.isascii() or not text.isdigit() or not 0 < int(text[:12]) < 10**9:
        raise ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def parse_share(text: str) -> float:
    """Parse an argument that must be a number from 0 to 1."""
    if not 0 <= (value := _parse_number(text)) <= 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return value


def parse_seconds(text: str) -> float:
    """Parse an argument that must be a finite number of seconds above 0."""
    if not 0 < (value := _parse_number(text)) < float("inf"):
        raise ArgumentTypeError(f"{text} is not a number of seconds above 0")
    return value


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text} is not a number") from None


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # argparse builds a formatter per flag, and would import shutil to ask for the width.
        super().__init__(prog, max_help_position=28, width=80)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap long sentences, but not the indented rows of tables and examples."""
        from textwrap import fill

        rows = (row if row.startswith(" ") else fill(row, 80) for row in text.splitlines())
        return "\n".join(indent + row for row in rows)


def _fail(error: Exception, out: Output) -> None:
    out.fail(str(error))


def _run_guarded(out: Output, work: Callable[[Output], None]) -> int:
    """Run `work`, turn any exception into an error line, and return the exit code."""
    try:
        try:
            work(out)
        except BrokenPipeError:
            raise
        except Exception as error:
            if os.environ.get("LOREPIPE_DEBUG"):
                raise
            out.fail(describe(error))
        out.close()
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Stdout is gone. Python flushes it once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):
            print(f"{out.tool}: cannot write the output: {error.strerror}", file=sys.stderr)
            return FAILED
    return out.status


def _mask_secrets(line: wire.Line) -> wire.Line:
    """Mask secrets in a diagnostic, which may quote an argument or a remote's password."""
    from lorepipe.protocol.secrets import mask

    if isinstance(line, wire.Gap | wire.Notice):
        return type(line)(line.reason, mask(line.detail))
    return wire.Error(mask(line.message)) if isinstance(line, wire.Error) else line
