"""Read a transcript's bytes and JSON rows in bounded memory, and report the rows that are lost."""

import codecs
import io
import os
import re
import stat
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from lorepipe.errors import MIB, TRANSCRIPT_LIMIT, LorepipeError
from lorepipe.text import as_utf8, decode, detect_encoding, ends_lines_with_cr, with_line_feeds
from lorepipe.transcripts.turns import TURN_SIZE, Turn, pieces
from lorepipe.wire import Gap

CHUNK = 1 << 18
_GZIP = b"\x1f\x8b"

_WINDOW = 1 << 15
_DEEPEST = 500
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.S)
_WHOLE_ESCAPES = re.compile(rb'(?:[^"\\]++|\\u.{4}|\\[^u])*+', re.S)
_HALF_CHARACTER = re.compile(rb"(?:[\xc0-\xff][\x80-\xbf]{0,3}|(?<!\\)\\u[dD][89abAB]..)\Z")
_MESSAGES_KEY = re.compile(rb'"messages"\s*+:\s*+\Z')

Row = dict[str, Any]

_DECODED_WHOLE = 4 * MIB
_KEPT_AT_EACH_END = 512
_LONE_SURROGATE = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
# The keys under which hosts keep what someone said or did.
_TURN_KEYS = {
    *("arguments", "changes", "cmd", "command", "content", "functionCall", "input", "message"),
    *("patch", "prompt", "role", "tool_calls", "toolCalls"),
}
_LOSSES = {
    "transcript-cut": "is cut short in a half-written row; run this again once it is written",
    "unreadable-row": "is not valid JSON and was left out; fix or remove it",
    "oversized-row": "has too many parts to read and was left out; split or remove it",
    "unknown-row": "may hold words, commands or edits in a form unknown to this version; upgrade",
    "private-unclosed": "has a <private> tag that is never closed, so the rest was left out",
    "unknown-format": "is JSON of no known host, so it counts as tool output; save it as text",
}


class TranscriptFile:
    """A transcript's bytes as they were when it was opened: a host may still be appending."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self._file = file
        weakref.finalize(self, file.close)
        self.end = file.seek(0, os.SEEK_END)
        TRANSCRIPT_LIMIT.check(self.end, name)
        self.start = 3 if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(max(min(end, self.end) - start, 0))

    def chunks(self) -> Iterator[bytes]:
        return (self.read(start, start + CHUNK) for start in range(self.start, self.end, CHUNK))


class Extent(NamedTuple):
    """Where a JSON value lies in the source."""

    line: int
    start: int
    end: int


class MessageList:
    """The objects in the array called `messages`, `depth` levels down in a span's first value.

    At depth 0, the value itself is the array.
    """

    def __init__(self, source: TranscriptFile, span: Extent, depth: int) -> None:
        self._source = source
        self._marks = _find_brackets(source, span)
        self.is_found = self._enter(depth)
        self.is_whole = False
        """Known once iteration has ended."""

    def _enter(self, wanted: int) -> bool:
        depth = 0
        for mark, at in self._marks:
            if mark == b"[" and depth == wanted:
                before = self._source.read(max(at.start - 64, 0), at.start)
                if depth == 0 or _MESSAGES_KEY.search(before):
                    return True
            depth += (mark in b"[{") - (mark in b"]}")
            if not 0 < depth < _DEEPEST:
                break
        return False

    def __iter__(self) -> Iterator[Extent]:
        depth, line, start = 0, 0, 0
        for mark, at in self._marks:
            if depth == 0:
                line, start = at.line, at.start
            depth += (mark in b"[{") - (mark in b"]}")
            if depth < 0:
                self.is_whole = True
                return
            if depth == 0 and mark == b"}":
                yield Extent(line, start, at.end)


class Rows:
    """One pass over a file's JSON rows.

    A huge row is decoded without the middles of its long strings. A stub marks each place, and
    `restore` streams the text back, so a huge tool result costs no memory and loses no words.
    """

    def __init__(self, source: TranscriptFile) -> None:
        self.source = source
        self._stub = f"\ue000{os.urandom(8).hex()}"
        self._lost: dict[str, tuple[int, int]] = {}

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        for span in self.lines():
            if row := self.decode(span):
                yield span.line, row

    def lines(self) -> Iterator[Extent]:
        """Yield where each line that is not empty lies."""
        line, start, offset = 1, self.source.start, self.source.start
        for chunk in self.source.chunks():
            position = 0
            while position := chunk.find(b"\n", position) + 1:
                if offset + position - start > len(b"\r\n"):
                    yield Extent(line, start, offset + position)
                line, start = line + 1, offset + position
            offset += len(chunk)
        if offset > start:
            yield Extent(line, start, offset)

    def decode(self, span: Extent) -> Row:
        """Decode one row, or return an empty one if there is no object to read."""
        is_huge = span.end - span.start > _DECODED_WHOLE
        raw = self._outline(span) if is_huge else self.source.read(span.start, span.end)
        if raw is None:
            self.lose("oversized-row", span.line)
            return {}
        try:
            row = parse(raw)
        except ValueError:
            if raw.strip():
                is_last = span.end == self.source.end
                self.lose("transcript-cut" if is_last else "unreadable-row", span.line)
            return {}
        return row if isinstance(row, dict) else {}

    def restore(self, turn: Turn) -> Iterable[Turn]:
        """Put a turn's long strings back. A long turn comes back as several."""
        if turn.command and self._stub in turn.command:
            turn.command = turn.command.partition(self._stub)[0]
        if len(turn.text) <= TURN_SIZE and self._stub not in turn.text:
            return (turn,)
        return (replace(turn, text=text) for text in pieces(self._texts(turn.text)))

    def lose(self, reason: str, line: int) -> None:
        """Note that a line could not be read, for one of the reasons in `_LOSSES`."""
        first, count = self._lost.get(reason, (line, 0))
        self._lost[reason] = first, count + 1

    def skip(self, line: int, unknown: object) -> None:
        """Pass over a row or part that we cannot interpret, with a gap if it may hold a turn."""
        if _may_hold_turn(unknown, depth=4):
            self.lose("unknown-row", line)

    @property
    def gaps(self) -> list[Gap]:
        gaps = []
        for reason, (line, count) in self._lost.items():
            more = f" (the first of {count:,})" if count > 1 else ""
            gaps.append(Gap(reason, f"line {line}{more} of {self.source.name} {_LOSSES[reason]}"))
        return gaps

    def _outline(self, span: Extent) -> bytes | None:
        outline, position = bytearray(), span.start
        for mark, (_, start, end) in _find_brackets(self.source, span):
            if len(outline) + start - position > _DECODED_WHOLE:
                return None
            if mark == b'"' and end - start > 2 * _KEPT_AT_EACH_END:
                # The ends stay, since they tell who spoke and how a command exited.
                start += len(next(_split_string(self.source, start, end, _KEPT_AT_EACH_END)))
                tail = self.source.read(end - _KEPT_AT_EACH_END, end)
                end -= len(tail) - tail.find(b" ") if b" " in tail else 0
                outline += self.source.read(position, start)
                outline += f"{self._stub}{start}-{end};".encode()
                position = end
        if len(outline) + span.end - position > _DECODED_WHOLE:
            return None
        return bytes(outline) + self.source.read(position, span.end)

    def _texts(self, text: str) -> Iterator[str]:
        first, *stubbed = text.split(self._stub)
        yield first
        for part in stubbed:
            place, _, after = part.partition(";")
            start, end = map(int, place.split("-"))
            for raw in _split_string(self.source, start, end):
                try:
                    yield parse(b'"%b"' % raw)
                except ValueError:
                    yield decode(raw)
            yield after


def source_of(text: str) -> TranscriptFile:
    """Wrap text as a transcript file."""
    return TranscriptFile(io.BytesIO(text.encode(errors="replace")), "the transcript")


def open_source(path: str) -> TranscriptFile:
    """Open a file, or stdin for `-`, as UTF-8 that can be read again from any offset.

    What cannot be read in place is copied once, to a private, nameless file.
    """
    name = "stdin" if path == "-" else path
    file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and not _needs_copy(file.peek()):
        return TranscriptFile(file, name)
    with file:
        TRANSCRIPT_LIMIT.check(status.st_size, name)
        head = file.read(CHUNK)
        chunks = chain([head], iter(lambda: file.read(CHUNK), b""))
        return _copy(_unzip(chunks, name) if head.startswith(_GZIP) else chunks, name)


def parse(raw: bytes) -> Any:
    """Decode JSON as hosts write it: one that shortens a string may leave half a surrogate pair."""
    try:
        with suppress(ValueError):
            return msgspec.json.decode(raw)
        repaired = re.sub(_LONE_SURROGATE, lambda found: found[1] or "\ufffd", decode(raw))
        return msgspec.json.decode(repaired.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _may_hold_turn(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        if any(value[key] for key in _TURN_KEYS & value.keys()):
            return True
        value = list(value.values())
    return (
        depth > 0 and isinstance(value, list) and any(_may_hold_turn(v, depth - 1) for v in value)
    )


def _needs_copy(head: bytes) -> bool:
    return head.startswith(_GZIP) or detect_encoding(head).is_wide or ends_lines_with_cr(head)


def _copy(chunks: Iterable[bytes], name: str) -> TranscriptFile:
    import tempfile

    copy = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for chunk in with_line_feeds(as_utf8(chunks)):
            TRANSCRIPT_LIMIT.check(copy.tell() + len(chunk), name)
            copy.write(chunk)
    except BaseException:
        copy.close()
        raise
    return TranscriptFile(copy, name)


def _unzip(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Decompress gzip. The `gzip` module would need the bytes already taken from a pipe."""
    damaged = LorepipeError(f"{name} is a damaged or unfinished gzip file; copy it again")
    member = zlib.decompressobj(wbits=31)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(chunk, CHUNK)
                chunk = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error:
        raise damaged from None
    if not member.eof:
        raise damaged


def _find_brackets(source: TranscriptFile, span: Extent) -> Iterator[tuple[bytes, Extent]]:
    """Yield each bracket outside strings, and as `"` each string longer than a window."""
    line, start, end = span
    while window := source.read(start, min(start + _WINDOW, end)):
        position = 0
        while True:
            stop = _skip(_TO_BRACKET, window, position)
            line += window.count(b"\n", position, stop)
            mark = window[stop : stop + 1]
            if mark in (b"", b'"'):
                break
            position = stop + 1
            yield mark, Extent(line, start + stop, start + position)
        if stop == 0:
            stop = 1 + sum(map(len, _split_string(source, start + 1, end)))
            yield mark, Extent(line, start + 1, start + stop)
            stop += 1
        start += stop


def _split_string(
    source: TranscriptFile, start: int, end: int, size: int = _WINDOW
) -> Iterator[bytes]:
    """Yield the inside of a JSON string, in parts that each decode alone."""
    while window := source.read(start, min(start + size, end)):
        stop = _skip(_WHOLE_ESCAPES, window, 0)
        if stop > size // 2 and (half := _HALF_CHARACTER.search(window, stop - 6, stop)):
            stop = half.start()
        if not stop:
            return
        yield window[:stop]
        start += stop


def _skip(pattern: re.Pattern[bytes], window: bytes, position: int) -> int:
    found = pattern.match(window, position)
    return found.end() if found else position
