"""The journal's file: where it is, and what it holds."""

import codecs
import os
import stat
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from lorepipe import wire
from lorepipe.decoding import SIGNATURE_SIZE, as_utf8, encoding_of
from lorepipe.errors import LorepipeError
from lorepipe.journal.rows import Row, decode_row, decode_strictly

FILE_NAME = ".cortexlog.jsonl"
_GAPS_NAMED = 20


class Journal(Struct, frozen=True):
    path: str
    is_named: bool = False
    """By the user. Only then may it be a link, since a clone's links are anyone's choice."""

    @classmethod
    def find(cls, start_dir: str = ".", given: str | None = None) -> "Journal":
        """The given file; else the one in `start_dir`; else the one at the repository's root."""
        start = os.path.realpath(start_dir)
        if given:
            return cls(os.path.join(start, os.path.expanduser(given)), is_named=True)
        here = os.path.join(start, FILE_NAME)
        return cls(here if os.path.lexists(here) else os.path.join(_root(start), FILE_NAME))

    def check(self) -> None:
        """A pipe or a device would never end, or never keep what it is given."""
        if os.path.islink(self.path) and not self.is_named:
            raise LorepipeError(
                f"{self.path} is a symbolic link, which could lead anywhere;"
                " remove it, or name the journal with --db"
            )
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(os.stat(self.path).st_mode):
                raise LorepipeError(
                    f"{self.path} is not a regular file; name the journal with --db"
                )

    def read(self) -> tuple[list[Row], list[wire.Gap]]:
        """Every row in the file's order, and a gap for each line that is none."""
        self.check()
        try:
            with open(self.path, "rb", buffering=1 << 16) as file:
                is_wide = encoding_of(file.read(SIGNATURE_SIZE)).is_wide
                file.seek(0)
                return self._parse(b"".join(as_utf8(file)).split(b"\n") if is_wide else file)
        except FileNotFoundError:
            return [], []

    def _parse(self, lines: Iterable[bytes]) -> tuple[list[Row], list[wire.Gap]]:
        rows: list[Row] = []
        unread: list[int] = []
        for number, line in enumerate(lines, 1):
            try:
                rows.append(decode_strictly(line))
            except (ValueError, msgspec.DecodeError, RecursionError):
                for part in line.split(b"\r"):  # Some exports end lines with CR alone.
                    if row := decode_row(part):
                        rows.append(row)
                    elif part.removeprefix(codecs.BOM_UTF8).strip() and unread[-1:] != [number]:
                        unread.append(number)
        return rows, self._gaps(unread)

    def _gaps(self, numbers: list[int]) -> list[wire.Gap]:
        details = [
            f"line {number} of {self.path} is torn or not a journal row; mend or delete it"
            for number in numbers[:_GAPS_NAMED]
        ]
        if rest := numbers[_GAPS_NAMED:]:
            details.append(f"{len(rest):,} more are unreadable, from line {rest[0]} of {self.path}")
        return [wire.Gap("unreadable-row", detail) for detail in details]


def _root(start: str) -> str:
    """The top of the work tree, or `start` outside one. A note should not have to wait for git."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    directory = start
    while not os.path.exists(os.path.join(directory, ".git")):
        parent = os.path.dirname(directory)
        if parent == directory or parent in ceilings:
            return start
        directory = parent
    return directory
