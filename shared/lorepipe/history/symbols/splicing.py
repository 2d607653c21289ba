"""A file's outline from that of a close version, parsing only the definitions that differ.

A parser recovers from an error by what surrounds it, so only text without one is ever spliced.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from lorepipe.symbols.outline import Symbol, read

_MOST_DEFINITIONS = 12
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"), (b"#if", b"#endif"))
_QUOTES = (b'"', b"'", b"`", b'"""', b"'''")


class Version(NamedTuple):
    """A text without syntax errors."""

    grammar: str
    lines: list[bytes]
    symbols: list[Symbol]


def spliced(known: Version, lines: list[bytes]) -> list[Symbol] | None:
    """None unless all that differs is inside a few definitions. They are taken one at a time."""
    for _ in range(_MOST_DEFINITIONS):
        step = _with_first_change(known, lines)
        symbols = _with_one_changed(known, step)
        if symbols is None or step == lines:
            return symbols
        known = Version(known.grammar, step, symbols)
    return None


def _with_first_change(known: Version, lines: list[bytes]) -> list[bytes]:
    """The new lines as far as the definition after the first that differs, and then the old."""
    head = _alike(known.lines, lines)
    end = next((symbol.end for symbol in known.symbols if symbol.end >= head), len(known.lines))
    if following := next((symbol for symbol in known.symbols if symbol.start > end), None):
        rest = known.lines[following.start - 1 :]
        with suppress(ValueError):
            return lines[: lines.index(rest[0], head)] + rest
    return lines


def _with_one_changed(known: Version, lines: list[bytes]) -> list[Symbol] | None:
    """None unless all that differs is inside one outermost definition, and cannot spill from it."""
    head = _alike(known.lines, lines)
    tail = _alike(reversed(known.lines[head:]), reversed(lines[head:]))
    last, growth = len(known.lines) - tail, len(lines) - len(known.lines)
    outer = next((s for s in known.symbols if s.start <= head and last <= s.end), None)
    if not outer or _left_open(known.lines[head:last]) != _left_open(lines[head : last + growth]):
        return None
    before = [symbol for symbol in known.symbols if symbol.end < outer.start]
    after = [symbol for symbol in known.symbols if symbol.start > outer.end]
    # Out of its context, as in a namespace, a definition may read differently.
    if before + _part(known.grammar, known.lines, outer.start, outer.end) + after != known.symbols:
        return None
    part = _part(known.grammar, lines, outer.start, outer.end + growth)
    if not part or part[0][:4] != (outer.name, outer.kind, outer.start, outer.end + growth):
        return None
    return before + part + _shifted(after, growth)


def _alike(ours: Iterable[bytes], theirs: Iterable[bytes]) -> int:
    """How many lines the two start with in common."""
    differs = list(map(ne, ours, theirs))
    return next(compress(count(), differs), len(differs))


def _left_open(lines: Sequence[bytes]) -> list[int]:
    text = b"\n".join(lines)
    brackets = [text.count(opener) - text.count(closer) for opener, closer in _PAIRS]
    return brackets + [text.count(quote) % 2 for quote in _QUOTES]


def _part(grammar: str, lines: Sequence[bytes], first: int, last: int) -> list[Symbol]:
    symbols, is_sound = read(grammar, b"\n".join([*lines[first - 1 : last], b""]))
    return _shifted(symbols, first - 1) if is_sound else []


def _shifted(symbols: list[Symbol], by: int) -> list[Symbol]:
    return [s._replace(start=s.start + by, end=s.end + by) for s in symbols] if by else symbols
