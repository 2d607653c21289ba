"""The JSON rows of a transcript, in bounded memory, with an account of those that were lost."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from lorepipe.decoding import decode
from lorepipe.errors import MIB
from lorepipe.transcripts.pieces import TURN_SIZE, pieces
from lorepipe.transcripts.scanning import Span, landmarks, string_parts
from lorepipe.transcripts.source import Source
from lorepipe.transcripts.turns import Turn
from lorepipe.wire import Gap

Row = dict[str, Any]

_DECODED_WHOLE = 4 * MIB
_KEPT_AT_EACH_END = 512
_LONE_SURROGATE = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
_LOSSES = {
    "transcript-cut": "is cut short in a half-written row; run this again once it is written",
    "unreadable-row": "is not valid JSON and was left out; mend or remove it",
    "oversized-row": "has too many parts to read and was left out; split or remove it",
    "unknown-format": "is JSON of no known host, so it counts as tool output; save it as text",
}


class Rows:
    """One pass over a source.

    A huge row is decoded without the middles of its long strings. A stub marks each place, and
    `restored` streams the text back, so a huge tool result costs neither memory nor words.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._stub = f"\ue000{os.urandom(8).hex()}"
        self._lost: dict[str, tuple[int, int]] = {}

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        for span in self.lines():
            if row := self.decode(span):
                yield span.line, row

    def lines(self) -> Iterator[Span]:
        line, start, offset = 1, self.source.start, self.source.start
        for chunk in self.source.chunks():
            position = 0
            while position := chunk.find(b"\n", position) + 1:
                if offset + position - start > len(b"\r\n"):
                    yield Span(line, start, offset + position)
                line, start = line + 1, offset + position
            offset += len(chunk)
        if offset > start:
            yield Span(line, start, offset)

    def decode(self, span: Span) -> Row:
        """Empty if there is no object to read."""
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

    def restored(self, turn: Turn) -> Iterable[Turn]:
        """A long turn comes back as several."""
        if turn.command and self._stub in turn.command:
            turn.command = turn.command.partition(self._stub)[0]
        if len(turn.text) <= TURN_SIZE and self._stub not in turn.text:
            return (turn,)
        return (replace(turn, text=text) for text in pieces(self._texts(turn.text)))

    def lose(self, reason: str, line: int) -> None:
        first, count = self._lost.get(reason, (line, 0))
        self._lost[reason] = first, count + 1

    @property
    def gaps(self) -> list[Gap]:
        gaps = []
        for reason, (line, count) in self._lost.items():
            more = f" (the first of {count:,})" if count > 1 else ""
            gaps.append(Gap(reason, f"line {line}{more} of {self.source.name} {_LOSSES[reason]}"))
        return gaps

    def _outline(self, span: Span) -> bytes | None:
        outline, position = bytearray(), span.start
        for mark, (_, start, end) in landmarks(self.source, span):
            if len(outline) + start - position > _DECODED_WHOLE:
                return None
            if mark == b'"' and end - start > 2 * _KEPT_AT_EACH_END:
                # The ends stay, since they tell who spoke and how a command exited.
                start += len(next(string_parts(self.source, start, end, _KEPT_AT_EACH_END)))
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
            for raw in string_parts(self.source, start, end):
                try:
                    yield parse(b'"%b"' % raw)
                except ValueError:
                    yield decode(raw)
            yield after


def parse(raw: bytes) -> Any:
    """JSON as hosts write it: one that shortens a string may leave half of a surrogate pair."""
    try:
        with suppress(ValueError):
            return msgspec.json.decode(raw)
        mended = re.sub(_LONE_SURROGATE, lambda found: found[1] or "\ufffd", decode(raw))
        return msgspec.json.decode(mended.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError("nested too deeply") from None
