"""Derives a file's outline from a close version's, parsing only the definitions that differ.

A parser recovers from an error by what surrounds it, so only text without one is ever spliced.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from lorepipe.symbols.outline import Symbol, body_hash, read, shift

_MOST_DEFINITIONS = 12
_LONG = 150  # Lines. A longer definition is taken a member at a time.
_PAIRS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"), (b"#if", b"#endif"))
_QUOTES = (b'"', b"'", b"`", b'"""', b"'''")


class Version(NamedTuple):
    """A parsed text that has no syntax errors."""

    grammar: str
    lines: list[bytes]
    symbols: list[Symbol]


def splice_outline(known: Version, lines: list[bytes]) -> list[Symbol] | None:
    """Return the symbols of `lines`, or None unless only a few definitions differ from `known`."""
    for _ in range(_MOST_DEFINITIONS):
        step = _apply_first_change(known, lines)
        symbols = _splice_definition(known, step)
        if symbols is None or step == lines:
            return symbols
        known = Version(known.grammar, step, symbols)
    return None


def _apply_first_change(known: Version, lines: list[bytes]) -> list[bytes]:
    """Return the old lines with only the first differing definition replaced by its new text."""
    head = _count_common(known.lines, lines)
    ends = (s.end for s in known.symbols if s.end >= head and s.end - s.start < _LONG)
    end = next(ends, len(known.lines))
    if following := next((symbol for symbol in known.symbols if symbol.start > end), None):
        rest = known.lines[following.start - 1 :]
        with suppress(ValueError):
            return lines[: lines.index(rest[0], head)] + rest
    return lines


def _splice_definition(known: Version, lines: list[bytes]) -> list[Symbol] | None:
    """Return the new symbols, or None unless the change stays inside one outermost definition."""
    head = _count_common(known.lines, lines)
    tail = _count_common(reversed(known.lines[head:]), reversed(lines[head:]))
    last, growth = len(known.lines) - tail, len(lines) - len(known.lines)
    outer = next((s for s in known.symbols if s.start <= head and last <= s.end), None)
    if not outer or _count_unclosed(known.lines[head:last]) != _count_unclosed(
        lines[head : last + growth]
    ):
        return None
    before = [symbol for symbol in known.symbols if symbol.end < outer.start]
    after = [symbol for symbol in known.symbols if symbol.start > outer.end]
    inner = known.symbols[len(before) + 1 : len(known.symbols) - len(after)]
    is_long = outer.end - outer.start >= _LONG and known.symbols[len(before)] == outer
    if is_long and (part := _splice_members(known, outer, inner, lines, (head, last))):
        return before + part + shift(after, growth)
    # Out of its context, as in a namespace, a definition may read differently.
    if (
        before + _parse_lines(known.grammar, known.lines, outer.start, outer.end) + after
        != known.symbols
    ):
        return None
    part = _parse_lines(known.grammar, lines, outer.start, outer.end + growth)
    if not part or part[0][:4] != (outer.name, outer.kind, outer.start, outer.end + growth):
        return None
    return before + part + shift(after, growth)


def _splice_members(
    known: Version, outer: Symbol, inner: list[Symbol], lines: list[bytes], change: tuple[int, int]
) -> list[Symbol] | None:
    """Return a long class's symbols, parsing only its header, its end and the changed members."""
    members: list[Symbol] = []
    for symbol in inner:
        if not members or symbol.start > members[-1].end:
            members.append(symbol)
    if not members or change[0] < members[0].start or change[1] > members[-1].end:
        return None
    # An untouched member on either side shows that the changed ones still fit between them.
    first = next((m for m in reversed(members) if m.end < change[0]), members[0]).start
    last = next((m for m in members if m.start > change[1] + 1), members[-1]).end
    growth = len(lines) - len(known.lines)
    header = known.lines[outer.start - 1 : members[0].start - 1]
    footer = known.lines[members[-1].end : outer.end]
    old = read(known.grammar, _join(header + known.lines[first - 1 : last] + footer))
    text = _join(abridged := header + lines[first - 1 : last + growth] + footer)
    new = read(known.grammar, text)
    if not (old.is_valid and new.is_valid and old.symbols and new.symbols):
        return None
    before, after = [s for s in inner if s.end < first], [s for s in inner if s.start > last]
    offset = first - 1 - len(header)
    span, expected = new.spans[0], (outer.name, outer.kind, 1, len(abridged))
    if (
        before + shift(old.symbols[1:], offset) + after != inner
        or new.symbols[0][:4] != expected
        or new.symbols[0].own_hash != old.symbols[0].own_hash
        or span.body >= len(_join(header))
    ):
        return None
    whole = _join(lines[outer.start - 1 : outer.end + growth])
    body = whole[span.body : len(whole) - (len(text) - span.end)]
    changed = outer._replace(end=outer.end + growth, body_hash=body_hash(body, outer.name))
    return [changed, *before, *shift(new.symbols[1:], offset), *shift(after, growth)]


def _join(lines: Sequence[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def _count_common(ours: Iterable[bytes], theirs: Iterable[bytes]) -> int:
    """Count the lines that the two start with in common."""
    differs = list(map(ne, ours, theirs))
    return next(compress(count(), differs), len(differs))


def _count_unclosed(lines: Sequence[bytes]) -> list[int]:
    text = b"\n".join(lines)
    brackets = [text.count(opener) - text.count(closer) for opener, closer in _PAIRS]
    return brackets + [text.count(quote) % 2 for quote in _QUOTES]


def _parse_lines(grammar: str, lines: Sequence[bytes], first: int, last: int) -> list[Symbol]:
    symbols, _, is_valid = read(grammar, _join(lines[first - 1 : last]))
    return shift(symbols, first - 1) if is_valid else []
