"""Finding the way through JSON that is too large to decode, a window at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.transcripts.source import Source

_WINDOW = 1 << 15
_DEEPEST = 500
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.S)
_WHOLE_ESCAPES = re.compile(rb'(?:[^"\\]++|\\u.{4}|\\[^u])*+', re.S)
_HALF_CHARACTER = re.compile(rb"(?:[\xc0-\xff][\x80-\xbf]{0,3}|(?<!\\)\\u[dD][89abAB]..)\Z")
_MESSAGES_KEY = re.compile(rb'"messages"\s*+:\s*+\Z')


class Span(NamedTuple):
    """Where a JSON value lies in the source."""

    line: int
    start: int
    end: int


def landmarks(source: Source, span: Span) -> Iterator[tuple[bytes, Span]]:
    """Each bracket outside strings, and as `"` the inside of each string longer than a window."""
    line, start, end = span
    while window := source.read(start, min(start + _WINDOW, end)):
        position = 0
        while True:
            stop = _matched(_TO_BRACKET, window, position)
            line += window.count(b"\n", position, stop)
            mark = window[stop : stop + 1]
            if mark in (b"", b'"'):
                break
            position = stop + 1
            yield mark, Span(line, start + stop, start + position)
        if stop == 0:
            stop = 1 + sum(map(len, string_parts(source, start + 1, end)))
            yield mark, Span(line, start + 1, start + stop)
            stop += 1
        start += stop


def string_parts(source: Source, start: int, end: int, size: int = _WINDOW) -> Iterator[bytes]:
    """The inside of a string, up to its closing quote, in parts that each decode alone."""
    while window := source.read(start, min(start + size, end)):
        stop = _matched(_WHOLE_ESCAPES, window, 0)
        if stop > size // 2 and (half := _HALF_CHARACTER.search(window, stop - 6, stop)):
            stop = half.start()
        if not stop:
            return
        yield window[:stop]
        start += stop


class MessageList:
    """The objects in the array called `messages`, `depth` levels down in a span's first value.

    At depth 0, the value itself is the array.
    """

    def __init__(self, source: Source, span: Span, depth: int) -> None:
        self._source = source
        self._marks = landmarks(source, span)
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

    def __iter__(self) -> Iterator[Span]:
        depth, line, start = 0, 0, 0
        for mark, at in self._marks:
            if depth == 0:
                line, start = at.line, at.start
            depth += (mark in b"[{") - (mark in b"]}")
            if depth < 0:
                self.is_whole = True
                return
            if depth == 0 and mark == b"}":
                yield Span(line, start, at.end)


def _matched(pattern: re.Pattern[bytes], window: bytes, position: int) -> int:
    found = pattern.match(window, position)
    return found.end() if found else position
