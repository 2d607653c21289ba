"""The journal's file: where it is, and what it holds.

One line of the journal: CortexLog's fields in its order, then ours.

When rows were written. After a merge, that is not the file's order.
"""

import codecs
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.text import SIGNATURE_SIZE, as_utf8, encoding_of

KINDS = ("note", "checkpoint", "trace", "resolve")
OUTCOMES = ("pending", "confirmed", "failed", "retracted")
FORMAT = 1


class Row(Struct, gc=False, forbid_unknown_fields=True):
    """Only `ts` is needed. Fields may be added, and none is ever given another meaning.

    `decode_row` passes over unknown ones, once it has seen that they are not ours in capitals.
    """

    ts: str
    kind: str = "note"
    note: str = ""
    tags: list[str] = []
    goal: str = ""
    decision: str = ""
    next_actions: list[str] = []
    task: str = ""
    files: list[str] = []
    trace_id: str = ""
    claim: str = ""
    outcome: str = ""
    evidence: list[str] = []
    depends_on: list[str] = []

    uid: str = ""
    """Unique across branches. CortexLog's rows have none."""
    depends_on_uids: list[str] = []
    """What each of `depends_on` meant when written, or "" where that could not be settled."""
    opened_at: str = ""
    """In a resolve, the time of the checkpoint whose task it closes."""
    commit: str = ""
    state: str = ""
    """Names the content of the work tree that a trace saw, or is "" if that is unknown."""
    command: list[str] = []
    exit_code: int | None = None
    """Of `command`. A signal counts as 128 and its number, as in a shell."""
    offset: int | None = None
    """Where a trace that we numbered was written, in bytes. It spares the next one a search."""
    format: int = 0
    """`FORMAT` in our rows, and 0 in CortexLog's."""

    def __post_init__(self) -> None:
        # A `Failed` typed by hand must not slip past verification.
        if self.kind not in KINDS or (self.outcome and self.outcome not in OUTCOMES):
            self.kind = self.kind.strip().lower() or "note"
            self.outcome = self.outcome.strip().lower()


CORTEXLOG_FIELDS = Row.__struct_fields__[: Row.__struct_fields__.index("uid")]

decode_strictly = msgspec.json.Decoder(Row).decode


def decode_row(line: bytes) -> Row | None:
    """None for a line that is no row. A null is an unused field, and one text a list of one."""
    try:
        return decode_strictly(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    from lorepipe.text import decode

    try:
        given = msgspec.json.decode(decode(line).lstrip("\ufeff"), type=dict[str, Any])
        spelt = {name.lower(): value for name, value in given.items()} | given
        fields = {name: spelt[name] for name in Row.__struct_fields__ if name in spelt}
        blank = Row("")
        for name, value in fields.items():
            if isinstance(value, str) and getattr(blank, name, None) == []:
                fields[name] = [value] if value else []
        used = {name: value for name, value in fields.items() if value is not None}
        return msgspec.convert(used, Row, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def encode_row(row: Row) -> str:
    """A line, without its end. CortexLog would break it at a raw Unicode line separator."""
    ours = Row.__struct_fields__[len(CORTEXLOG_FIELDS) :]
    fields = msgspec.structs.asdict(row)
    used = {k: v for k, v in fields.items() if k not in ours or v not in ("", [], None)}
    line = msgspec.json.encode(used).decode()
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line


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


def in_time_order(rows: list[Row]) -> list[Row]:
    """A merge puts one branch's rows after the other's. Within a second, the file's order holds."""
    if all(row.ts.endswith("+00:00") for row in rows):
        return sorted(rows, key=attrgetter("ts"))
    from datetime import UTC, datetime

    moment, timed = datetime.min.replace(tzinfo=UTC), []
    for place, row in enumerate(rows):
        with suppress(ValueError):  # Then it stays behind the row above it.
            moment = datetime.fromisoformat(row.ts)
        timed.append((moment if moment.tzinfo else moment.replace(tzinfo=UTC), place))
    return [rows[place] for _, place in sorted(timed)]


def day_of(row: Row) -> str:
    """In UTC, whatever zone the row was written in."""
    if not row.ts.endswith(("+00:00", "Z")):
        from datetime import UTC, datetime

        with suppress(ValueError, OverflowError):
            if (moment := datetime.fromisoformat(row.ts)).tzinfo:
                return moment.astimezone(UTC).date().isoformat()
    return row.ts[:10]
