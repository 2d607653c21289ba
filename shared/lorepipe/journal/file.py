"""The journal's file: finding it, reading it, and the format of its rows.

The format is CortexLog's JSON Lines, with our own fields after theirs.
"""

import codecs
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.files import find_work_tree
from lorepipe.text import SIGNATURE_SIZE, as_utf8, decode, detect_encoding

KINDS = ("note", "checkpoint", "trace", "resolve")
OUTCOMES = ("pending", "confirmed", "failed", "retracted")
FORMAT = 1
FILE_NAME = ".cortexlog.jsonl"
_GAPS_NAMED = 20


class Row(Struct, gc=False, forbid_unknown_fields=True):
    """One line of the journal. Only `ts` is required.

    Fields may be added, and none is ever given another meaning. Unknown fields are forbidden here
    so that `decode_row` gets to see whether they are ours in capitals.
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


class Journal(Struct, frozen=True):
    """The location of a journal, which need not exist yet."""

    path: str
    is_named: bool = False
    """The user gave the path. Only then may it be a link, since a clone can bring any link."""

    @classmethod
    def find(cls, start_dir: str = ".", given: str | None = None) -> "Journal":
        """Choose the given file, else the one in `start_dir`, else the one at the top level."""
        start = os.path.realpath(start_dir)
        if given:
            return cls(os.path.join(start, os.path.expanduser(given)), is_named=True)
        here = os.path.join(start, FILE_NAME)
        tree = None if os.path.lexists(here) else find_work_tree(start)
        return cls(os.path.join(tree.root, FILE_NAME) if tree else here)

    def check(self) -> None:
        """Refuse a link, a pipe or a device, which could lead anywhere or never end."""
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
        """Return the rows in the file's order, and a gap for each line that is not understood."""
        self.check()
        try:
            with open(self.path, "rb", buffering=1 << 16) as file:
                is_wide = detect_encoding(file.read(SIGNATURE_SIZE)).is_wide
                file.seek(0)
                return self._parse(b"".join(as_utf8(file)).split(b"\n") if is_wide else file)
        except FileNotFoundError:
            return [], []

    def _parse(self, lines: Iterable[bytes]) -> tuple[list[Row], list[wire.Gap]]:
        rows: list[Row] = []
        unread: dict[int, tuple[str, str]] = {}
        for number, line in enumerate(lines, 1):
            try:
                found: list[Row | None] = [decode_strictly(line)]
            except (ValueError, msgspec.DecodeError, RecursionError):
                parts = line.removeprefix(codecs.BOM_UTF8).split(b"\r")  # CR alone may end a line.
                found = [decode_row(part) for part in parts if part.strip()]
            for row in found:
                if row is None:
                    unread[number] = "unreadable-row", "is torn or not a journal row"
                    continue
                rows.append(row)
                if fault := _find_unknown_value(row):
                    unread[number] = "unknown-value", fault
        return rows, self._report_unread(unread)

    def _report_unread(self, unread: dict[int, tuple[str, str]]) -> list[wire.Gap]:
        numbers = list(unread)
        gaps = [
            wire.Gap(reason, f"line {number} of {self.path} {fault}; fix or delete it")
            for number, (reason, fault) in islice(unread.items(), _GAPS_NAMED)
        ]
        if rest := numbers[_GAPS_NAMED:]:
            detail = f"{len(rest):,} more are unreadable, from line {rest[0]} of {self.path}"
            gaps.append(wire.Gap("unreadable-row", detail))
        return gaps


def decode_row(line: bytes) -> Row | None:
    """Parse one line leniently, or return None if it is no row.

    A null is an unused field, and a lone string stands for a list of one.
    """
    try:
        return decode_strictly(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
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
    """Format a row as a line, without its end."""
    ours = Row.__struct_fields__[len(CORTEXLOG_FIELDS) :]
    fields = msgspec.structs.asdict(row)
    used = {k: v for k, v in fields.items() if k not in ours or v not in ("", [], None)}
    line = msgspec.json.encode(used).decode()
    # CortexLog would break the line at a raw Unicode line separator.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line


def sort_by_time(rows: list[Row]) -> list[Row]:
    """Sort rows by time, which a merge of branches upsets. Ties keep the file's order."""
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
    """Return the row's date in UTC, whatever zone it was written in."""
    if not row.ts.endswith(("+00:00", "Z")):
        from datetime import UTC, datetime

        with suppress(ValueError, OverflowError):
            if (moment := datetime.fromisoformat(row.ts)).tzinfo:
                return moment.astimezone(UTC).date().isoformat()
    return row.ts[:10]


def _find_unknown_value(row: Row) -> str | None:
    """Say which of a row's values has no meaning here, so that its claim or task is not counted."""
    if row.kind == "trace":
        if row.outcome and row.outcome not in OUTCOMES:
            return f"has an outcome that is none of {', '.join(OUTCOMES)}"
    elif row.kind not in KINDS:
        return f"has a kind that is none of {', '.join(KINDS)}"
    return None
