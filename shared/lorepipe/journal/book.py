"""The journal's file: where it is, and what it holds."""

import codecs
import os
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from lorepipe import wire
from lorepipe.decoding import as_utf8
from lorepipe.journal.appending import check_is_file
from lorepipe.journal.rows import Row, decode_row, decode_strictly

FILE_NAME = ".cortexlog.jsonl"
_GAPS_NAMED = 20


class Journal(Struct, frozen=True):
    path: str

    @classmethod
    def find(cls, start_dir: str = ".", given: str | None = None) -> "Journal":
        """The given file; else the one in `start_dir`; else the one at the repository's root."""
        start = os.path.realpath(start_dir)
        if given:
            return cls(os.path.join(start, os.path.expanduser(given)))
        here = os.path.join(start, FILE_NAME)
        return cls(here if os.path.exists(here) else os.path.join(_root(start), FILE_NAME))

    def read(self) -> tuple[list[Row], list[wire.Gap]]:
        """Every row in the file's order, and a gap for each line that is none."""
        check_is_file(self.path)
        try:
            with open(self.path, "rb", buffering=1 << 16) as file:
                is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
                file.seek(0)
                return self._parse(b"".join(as_utf8(file)).split(b"\n") if is_wide else file)
        except FileNotFoundError:
            return [], []

    def _parse(self, lines: Iterable[bytes]) -> tuple[list[Row], list[wire.Gap]]:
        rows, unread = [], []
        for number, line in enumerate(lines, 1):
            try:
                rows.append(decode_strictly(line))
            except (ValueError, msgspec.DecodeError, RecursionError):
                if row := decode_row(line):
                    rows.append(row)
                elif line.removeprefix(codecs.BOM_UTF8).strip():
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


find = Journal.find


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
