"""Parses unified diffs into added and removed lines.

Diffs reach us cut short, pasted, coloured and wrapped in mail, so a hunk's counts only settle what
its lines leave in doubt.
"""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, tee
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import LorepipeError
from lorepipe.git.changes import unquote
from lorepipe.text import decode, decode_path

_NO_FILE = b"/dev/null"
_GIT_HEADERS = (b"diff --git ", b"diff --cc ", b"diff --combined ")
_USUAL_PREFIX = re.compile(rb"\A[abciow12]/")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_COMMIT = re.compile(rb"(?:commit|From) ([0-9a-f]{7,64})\b")
_RANGE = re.compile(rb" [-+](\d{1,18})(?:,(\d{1,18}))?")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*+)"')


class DiffLine(NamedTuple):
    """An added or removed line, with its number in the new or the old file."""

    number: int
    text: str


class DiffLines(Collection[DiffLine]):
    """The added or the removed lines of some hunks, decoded as they are asked for.

    An object for each line would take up to forty times the size of the diff.
    """

    __slots__ = ("_count", "_hunks", "_mark", "hidden")

    def __init__(self, hunks: bytes, mark: bytes, hidden: Collection[int] = ()) -> None:
        self._hunks, self._mark, self.hidden = hunks, mark, hidden
        self._count = hunks.count(b"\n" + mark)

    def __iter__(self) -> Iterator[DiffLine]:
        number, own = 0, self._mark[0]
        for row in io.BytesIO(self._hunks if self._count else b""):
            if row[0] == own:
                if number not in self.hidden:
                    yield DiffLine(number, decode(row[1:-1]))
                number += 1
            elif row.startswith(b" "):
                number += 1
            elif row.startswith(b"@"):
                number = int(_RANGE.findall(row)[self._mark == b"+"][0])

    def __len__(self) -> int:
        return sum(1 for _ in self) if self.hidden else self._count

    def __contains__(self, wanted: object) -> bool:
        return any(line == wanted for line in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Collection) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(list(self))


class FilePatch(Struct):
    """What a diff does to one file."""

    path: str
    """Its new name, or its last if it is deleted. Empty if the diff does not say."""
    added: Collection[DiffLine] = []
    removed: Collection[DiffLine] = []
    old_path: str | None = None
    """Set for a rename or a copy."""
    commit: str | None = None
    """Set where the diff is part of a log or a mail."""
    hunks: bytes = b""
    """In unified format, with their context. A merge's are reduced to one column of marks."""
    unread: Literal["undiffed", "binary"] | None = None
    """Why it has no lines: the diff only says that it differs, or it was read and is no text."""
    blobs: tuple[str, ...] = ()
    """The ids of its old and new content, if it is undiffed and the diff gives them."""

    def with_hunks(self, hunks: bytes) -> "FilePatch":
        """Return a copy whose lines are those of `hunks`."""
        added, removed = DiffLines(hunks, b"+"), DiffLines(hunks, b"-")
        return replace(self, added=added, removed=removed, hunks=hunks, unread=None)

    def without(self, numbers: Collection[int]) -> "FilePatch":
        """Return a copy that does not add the lines with these numbers."""
        if isinstance(self.added, DiffLines):
            return replace(self, added=DiffLines(self.hunks, b"+", {*self.added.hidden, *numbers}))
        return replace(self, added=[line for line in self.added if line.number not in numbers])

    def find_added(self, text: str) -> Iterator[DiffLine]:
        """Yield the added lines that hold `text`."""
        if not self.hunks or not text.isascii() or text.encode() in self.hunks:
            yield from (line for line in self.added if text in line.text)

    def split_hunks(self, size: int) -> Iterator[bytes]:
        """Yield the hunks one by one, cutting any of over `size` bytes into several."""
        rows = bytearray()
        old = new = old_count = new_count = 0
        heading = b""
        for row in chain(io.BytesIO(self.hunks), [b"@@ -0 +0 @@\n"]):
            is_header = row.startswith(b"@")
            for start in [1] if is_header else range(1, max(len(row) - 1, 2), size):
                piece = row[:1] + row[start : start + size].removesuffix(b"\n") + b"\n"
                if rows and (is_header or start > 1 or len(rows) + len(piece) > size):
                    ranges = (old, old_count, new, new_count, heading)
                    yield b"@@ -%d,%d +%d,%d @@%s\n" % ranges + rows
                    old, new = old + old_count, new + new_count
                    rows, old_count, new_count = bytearray(), 0, 0
                if is_header:
                    old, new = (int(first) for first, _ in _RANGE.findall(row)[:2])
                    heading = row.split(b"@@", 2)[2][:80].rstrip()
                    continue
                in_old, in_new = row[:1] != b"+", row[:1] != b"-"
                if start > 1:  # The rest of a long line keeps that line's number.
                    old, new = old - in_old, new - in_new
                rows += piece
                old_count, new_count = old_count + in_old, new_count + in_new


class Hunk(NamedTuple):
    """One place where two texts differ, counted in lines."""

    start: int
    """In the old text. For a pure insertion, the line after which it goes."""
    removed: int
    added: int


def read_patch(raw: bytes, name: str = "the text") -> Iterator[FilePatch]:
    """Parse a diff into its files, in order. Text that is neither blank nor a diff is an error."""
    has_files = has_changes = False
    for section in _sections(_plain_lines(raw)):
        patch = section.finish()
        has_files = True
        has_changes = has_changes or bool(patch.added or patch.removed)
        yield patch
    if raw.strip() and not has_files:
        raise LorepipeError(f"{name} is not a unified diff; make one with git diff or diff -u")
    if not has_changes and b"{+" in raw and b"+}" in raw:
        raise LorepipeError(f"{name} is a word diff; make it again without --word-diff")


def hunks_between(old: bytes, new: bytes) -> list[Hunk]:
    """Return where two versions of a text differ."""
    import pygit2  # Slower to import than a whole hook runs.

    as_text = pygit2.enums.DiffOption.FORCE_TEXT
    patch = pygit2.Patch.create_from(old, new, flag=as_text, context_lines=0)
    return [Hunk(hunk.old_start, hunk.old_lines, hunk.new_lines) for hunk in patch.hunks]


class _Hunk:
    """Copies one hunk to `rows`, in the plain form that `FilePatch.hunks` has."""

    def __init__(self, header: bytes, rows: io.BytesIO) -> None:
        # A combined diff has one `@` and one column of marks more for each further parent.
        self.columns = len(header) - len(header.lstrip(b"@")) - 1
        numbers, _, heading = header.lstrip(b"@").partition(b"@@")
        ranges = _RANGE.findall(numbers) or [(b"1", b"0")]
        self.old_left, self.new_left = int(ranges[0][1] or 1), int(ranges[-1][1] or 1)
        self._rows = rows
        rows.write(b"@@ -%s +%s @@%s\n" % (ranges[0][0], ranges[-1][0], heading.lstrip(b"@")))

    def take(self, line: bytes) -> bool:
        """Read a line of the hunk. Returns False if the line is no part of it."""
        if line.startswith(b"\\"):
            return True
        marks = line[: self.columns]
        is_signature = line in (b"-- ", b"--", b"---") and self.old_left <= 0
        if marks.strip(b"+- ") or is_signature:
            return False
        survives = b"-" not in marks
        # A merge adds or removes only what differs from every parent.
        if marks in (b"+" * self.columns, b"-" * self.columns):
            self._rows.writelines((line[self.columns - 1 :], b"\n"))
        elif survives:
            self._rows.writelines((b" ", line[self.columns :], b"\n"))
        if marks.startswith(b"-") or (survives and not marks.startswith(b"+")):
            self.old_left -= 1
        self.new_left -= survives
        return True


class _Section:
    """One file's part of a diff, while it is being read."""

    def __init__(self, commit: str | None, header: bytes = b"") -> None:
        self.patch = FilePatch("", commit=commit)
        self.header = header
        self.names: tuple[bytes, bytes] | None = None
        self.hunk: _Hunk | None = None
        self.in_header = bool(header)
        self._rows = io.BytesIO()
        self._index = b""

    def take(self, line: bytes) -> bool:
        if line.startswith(b"@@"):
            self.hunk, self.in_header = _Hunk(line, self._rows), False
        elif self.hunk and not self.hunk.take(line):
            self.hunk = None
        elif self.in_header and line.startswith((b"rename from ", b"copy from ")):
            self.patch.old_path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif self.in_header and line.startswith((b"rename to ", b"copy to ")):
            self.patch.path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif self.in_header and line.startswith(b"index "):
            self._index = line
        elif self.in_header and line.startswith((b"Binary files ", b"GIT binary patch")):
            self.in_header = False
            if not line.endswith(b" and /dev/null differ"):
                ids = re.findall(r"[0-9a-f]{7,}", decode(self._index))
                self.patch.unread, self.patch.blobs = "undiffed", (*ids[:1], *ids[-1:])
        elif not line[:1].islower():
            self.in_header = False
        return self.hunk is not None

    def awaits_last_pair(self) -> bool:
        """Whether one old and one new line remain, which may look like a header."""
        return self.hunk is not None and self.hunk.old_left == self.hunk.new_left == 1

    def finish(self) -> FilePatch:
        self.patch.path = self.patch.path or decode_path(self._name())
        return self.patch.with_hunks(hunks) if (hunks := self._rows.getvalue()) else self.patch

    def _name(self) -> bytes:
        if not self.header:
            return _without_prefix(*self.names) if self.names else b""
        kind, _, names = self.header.removeprefix(b"diff ").partition(b" ")
        if kind != b"--git":
            return _unquote(names)
        if self.names and _NO_FILE not in self.names:
            return _without_prefix(*self.names)
        return _without_prefix(*_split_names(names))


def _sections(lines: Iterable[bytes]) -> Iterator[_Section]:
    section: _Section | None = None
    commit = None
    padded = tee(chain(lines, (b"", b"")), 3)
    windows = zip(*(islice(copy, skip, None) for skip, copy in enumerate(padded)), strict=False)
    for line, second, third in windows:
        if line.startswith(_GIT_HEADERS):
            yield from filter(None, [section])
            section = _Section(commit, line)
        elif _names_files(line, second, third) and not (section and section.awaits_last_pair()):
            if not (section and section.in_header):
                yield from filter(None, [section])
                section = _Section(commit)
            # Git puts a tab after a name that holds a space, so these are an editor's.
            section.names = _unquote(line[4:].rstrip(b" ")), _unquote(second[4:].rstrip(b" "))
        elif section is None and line.startswith(b"@@ -"):
            section = _Section(commit)
            section.take(line)
        elif line.startswith(b"Binary files ") and not (section and section.in_header):
            yield from filter(None, [section])  # This one line is all that `diff -r` says.
            section = _Section(commit)
            old, _, new = line[len(b"Binary files ") :].removesuffix(b" differ").partition(b" and ")
            section.names, section.patch.unread = (old, new), "undiffed"
        elif not (section and section.take(line)) and (found := _COMMIT.match(line)):
            commit = found[1].decode()
    yield from filter(None, [section])


def _names_files(line: bytes, second: bytes, third: bytes) -> bool:
    return line.startswith(b"--- ") and second.startswith(b"+++ ") and third.startswith(b"@@")


def _plain_lines(raw: bytes) -> Iterator[bytes]:
    lines: Iterator[bytes] = (line.rstrip(b"\r\n") for line in io.BytesIO(raw))
    # An escape at the start of a line is git's; anywhere else it may be the file's own.
    if raw.startswith((b"\x1b[", b"* \x1b[")) or b"\n\x1b[" in raw:
        lines = (_COLOUR.sub(b"", line).rstrip(b"\r") for line in lines)
    return _without_graph(lines) if raw.startswith(b"* ") else lines


def _without_graph(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Remove the margin that `git log --graph` draws, of one width beside each diff."""
    margin = 0
    for line in lines:
        rest = line.lstrip(b"|/\\_ ")
        if rest.startswith(b"*") and len(line) - len(rest) < max(margin, 1):
            margin = 0
            yield rest.lstrip(b"*|/\\_ ")
            continue
        if not margin and rest.startswith(_GIT_HEADERS):
            margin = len(line) - len(rest)
        yield line[margin:]


def _unquote(name: bytes) -> bytes:
    """Return a name without git's C quoting, or the tab and date that may follow it."""
    if quoted := _QUOTED.match(name):
        return unquote(quoted[0])
    return name.partition(b"\t")[0]


def _split_names(names: bytes) -> tuple[bytes, bytes]:
    """Split the names of a `diff --git` line, which differ only in their prefixes."""
    if quoted := _QUOTED.match(names):
        return _unquote(names), _unquote(names[quoted.end() + 1 :])
    words = names.split(b" ")
    half = len(words) // 2
    return b" ".join(words[:half]), _unquote(b" ".join(words[half:]))


def _without_prefix(old: bytes, new: bytes) -> bytes:
    if old == new:
        return new
    if (rest := new.partition(b"/")[2]) and rest == old.partition(b"/")[2] and old != _NO_FILE:
        return rest
    return _USUAL_PREFIX.sub(b"", old if new == _NO_FILE else new)
