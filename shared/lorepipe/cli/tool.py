"""What makes a function a tool: common flags, help, and the one error boundary."""

import argparse
import gc
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from msgspec import Struct

from lorepipe import __version__
from lorepipe.cli.output import FAILED, Output
from lorepipe.errors import LorepipeError

INTERRUPTED = 130
_ALLOCATIONS_PER_COLLECTION = 200_000  # Records hold no cycles, so collecting finds little.
_DISK_FAULTS = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk may be full or failing (I/O error)",
    sqlite3.SQLITE_READONLY: "the file or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "a file cannot be opened; its folder may be read-only or full",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LorepipeError(f"{message} (see {self.prog} --help)")

    def read(self, argv: Sequence[str], defaults: argparse.Namespace) -> argparse.Namespace:
        """Like `parse_args`, but a flag may stand between paths, as it may with git."""
        args, rest = self.parse_known_args(argv, argparse.Namespace(**vars(defaults)))
        if not rest:
            return args
        if self._subparsers or any(word.startswith("-") for word in rest):
            self.error(f"unrecognized arguments: {' '.join(rest)}")
        return self.parse_intermixed_args(argv, defaults)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # argparse builds a formatter per flag, and would import shutil to ask for the width.
        super().__init__(prog, max_help_position=28, width=80)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap long sentences, but not the indented rows of tables and examples."""
        from textwrap import fill

        rows = (row if row.startswith(" ") else fill(row, 80) for row in text.splitlines())
        return "\n".join(indent + row for row in rows)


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
        """`verb` is set by the front door, which prints text and never reads records from stdin."""
        # Imported modules live until exit: scanning them is a fifth of a short run.
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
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
            return _guarded(Output(self.name, as_text=as_text), _failing(error))
        as_text = as_text if args.as_text is None else args.as_text
        out = Output(self.name, as_text=as_text, is_query=self.finding is None)
        return _guarded(out, lambda out: self._run_in_directory(args, out))

    def parser(self, name: str) -> Parser:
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
        ran = {0: "nothing to report", 1: self.finding} if self.finding else {0: "answered"}
        return ran | {2: "could not run", 3: "answered without seeing everything"}

    def _epilog(self) -> str:
        codes = "".join(f"\n  {code}  {meaning}" for code, meaning in self.exit_codes().items())
        return f"example:\n  {self.example}\n\nexit codes:{codes}"

    def _run_in_directory(self, args: argparse.Namespace, out: Output) -> None:
        for directory in filter(None, args.chdir):
            os.chdir(directory)
        self.run(args, out)


def _failing(error: Exception) -> Callable[[Output], None]:
    return lambda out: out.fail(str(error))


def _guarded(out: Output, work: Callable[[Output], None]) -> int:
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


def describe(error: Exception) -> str:
    """One sentence for any exception."""
    if isinstance(error, LorepipeError):
        return str(error)
    if isinstance(error, sqlite3.OperationalError):
        return _DISK_FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input; give it less, or raise the limit"
    return f"unexpected {type(error).__name__}: {error} (LOREPIPE_DEBUG=1 shows where)"
