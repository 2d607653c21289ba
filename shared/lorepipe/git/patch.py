"""Unified diffs as files with added and removed lines.

Diffs reach us cut short, pasted, coloured and wrapped in mail, so a hunk's counts only settle what
its lines leave in doubt.
"""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import NamedTuple

from msgspec import Struct

from lorepipe.decoding import decode, decode_path
from lorepipe.errors import LorepipeError
from lorepipe.git.quoting import unquote

_NO_FILE = b"/dev/null"
_GIT_HEADERS = (b"diff --git ", b"diff --cc ", b"diff --combined ")
_USUAL_PREFIX = re.compile(rb"\A[abciow12]/")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_COMMIT = re.compile(rb"(?:commit|From) ([0-9a-f]{7,64})\b")
_RANGE = re.compile(rb" [-+](\d{1,18})(?:,(\d{1,18}))?")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*+)"')


class Line(NamedTuple):
    number: int
    text: str


class FilePatch(Struct):
    """What a diff does to one file."""

    path: str
    """Its new name, or its last if it is deleted. Empty if the diff does not say."""
    added: list[Line] = []
    removed: list[Line] = []
    old_path: str | None = None
    """Set for a rename or a copy."""
    commit: str | None = None
    """Set where the diff is part of a log or a mail."""


def read_patch(raw: bytes, name: str = "the text") -> Iterator[FilePatch]:
    """The files of a diff, in order. Blank text has none; other text with none is an error."""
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


class _Hunk:
    def __init__(self, header: bytes) -> None:
        # A combined diff has one `@` and one column of marks more for each further parent.
        self.columns = len(header) - len(header.lstrip(b"@")) - 1
        ranges = _RANGE.findall(header.lstrip(b"@").partition(b"@@")[0]) or [(b"1", b"0")]
        self.old, self.old_left = int(ranges[0][0]), int(ranges[0][1] or 1)
        self.new, self.new_left = int(ranges[-1][0]), int(ranges[-1][1] or 1)

    def take(self, line: bytes, patch: FilePatch) -> bool:
        """Read a line of the hunk, or say that it is none."""
        if line.startswith(b"\\"):
            return True
        marks = line[: self.columns]
        is_signature = line in (b"-- ", b"--", b"---") and self.old_left <= 0
        if marks.strip(b"+- ") or is_signature:
            return False
        # A merge adds or removes only what differs from every parent.
        if marks == b"+" * self.columns:
            patch.added.append(Line(self.new, decode(line[self.columns :])))
        elif marks == b"-" * self.columns:
            patch.removed.append(Line(self.old, decode(line[self.columns :])))
        survives = b"-" not in marks
        if marks.startswith(b"-") or (survives and not marks.startswith(b"+")):
            self.old, self.old_left = self.old + 1, self.old_left - 1
        if survives:
            self.new, self.new_left = self.new + 1, self.new_left - 1
        return True


class _Section:
    """One file's part of a diff, while it is being read."""

    def __init__(self, commit: str | None, header: bytes = b"") -> None:
        self.patch = FilePatch("", commit=commit)
        self.header = header
        self.names: tuple[bytes, bytes] | None = None
        self.hunk: _Hunk | None = None
        self.in_header = bool(header)

    def take(self, line: bytes) -> bool:
        if line.startswith(b"@@"):
            self.hunk, self.in_header = _Hunk(line), False
        elif self.hunk and not self.hunk.take(line, self.patch):
            self.hunk = None
        elif self.in_header and line.startswith((b"rename from ", b"copy from ")):
            self.patch.old_path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif self.in_header and line.startswith((b"rename to ", b"copy to ")):
            self.patch.path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif not line[:1].islower():
            self.in_header = False
        return self.hunk is not None

    def awaits_last_pair(self) -> bool:
        """`-- x` changed to `++ y` at the end of a hunk looks just like a file's header."""
        return self.hunk is not None and self.hunk.old_left == self.hunk.new_left == 1

    def finish(self) -> FilePatch:
        self.patch.path = self.patch.path or decode_path(self._name())
        return self.patch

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
        elif not (section and section.take(line)):
            if found := _COMMIT.match(line):
                commit = found[1].decode()
            elif section is None and line.startswith(b"Binary files "):
                section = _Section(commit)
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
    """`git log --graph` draws a margin of one width beside each diff."""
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
    """A name without git's C quoting, or the tab and date that may follow it."""
    if quoted := _QUOTED.match(name):
        return unquote(quoted[0])
    return name.partition(b"\t")[0]


def _split_names(names: bytes) -> tuple[bytes, bytes]:
    """The names of a `diff --git` line. They may hold spaces, but differ only in their prefixes."""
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
