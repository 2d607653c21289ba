"""A named piece of a source file, and the hashes by which it is known again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from zlib import adler32, crc32

_WHITESPACE = b" \t\n\r\f\v"
_CALL = re.compile(rb"(?<![\w$.>:])((?:self\.|this\.|cls\.|Self::|this->|~)?)([\w$]+)\(")


class Symbol(NamedTuple):
    name: str
    """Qualified with dots, in every language. Overloads share a name."""
    kind: str
    start: int
    """The first line, from 1. Decorators and attached comments are inside."""
    end: int
    """The last line."""
    body_hash: str
    """Of all that follows the name. It survives a rename, a move and a change of layout."""
    own_hash: str = ""
    """Of the text that belongs to no inner symbol."""


class Span(NamedTuple):
    """A symbol as offsets into its source."""

    name: str
    kind: str
    start: int
    body: int
    end: int
    parent: int | None
    """The position, among the file's spans, of the one around it."""


def symbols_of(source: bytes, spans: Sequence[Span]) -> list[Symbol]:
    inner: dict[int | None, list[Span]] = {}
    for span in spans:
        inner.setdefault(span.parent, []).append(span)
    line = _line_numbers(source, (at for span in spans for at in (span.start, span.end - 1)))
    return [
        Symbol(
            span.name,
            span.kind,
            line[span.start],
            line[span.end - 1],
            body_hash(source[span.body : span.end], span.name),
            _own_hash(b"".join(_around(source, span, inner.get(position, ())))),
        )
        for position, span in enumerate(spans)
    ]


def _line_numbers(source: bytes, offsets: Iterable[int]) -> dict[int, int]:
    numbers, number, previous = {}, 1, 0
    for offset in sorted(offsets):
        number += source.count(b"\n", previous, offset)
        numbers[offset], previous = number, offset
    return numbers


def _around(source: bytes, span: Span, inner: Iterable[Span]) -> Iterator[bytes]:
    at = span.start
    for each in inner:
        yield source[at : each.start]
        at = max(at, each.end)
    yield source[at : span.end]


def body_hash(body: bytes, qualified_name: str) -> str:
    name = qualified_name.rpartition(".")[2].encode()
    # Recursive calls and constructors are renamed along with the symbol.
    if name + b"(" in body:
        body = _CALL.sub(lambda call: call[1] + b"(" if call[2] == name else call[0], body)
    return _hash(body.translate(None, _WHITESPACE).rstrip(b";"))


def _own_hash(text: bytes) -> str:
    """Indentation counts. The blank lines and commas that set inner symbols apart do not."""
    lines = (line.rstrip() for line in text.split(b"\n") if line.strip(_WHITESPACE + b",;"))
    return _hash(b"\n".join(lines))


def _hash(text: bytes) -> str:
    # Two checksums tell functions apart well enough, and spare a hook the import of hashlib.
    return f"{crc32(text):08x}{adler32(text):08x}"
