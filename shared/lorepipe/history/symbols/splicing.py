"""A file's outline from that of a close version, parsing only the definitions that differ.

A parser recovers from an error by what surrounds it, so only text without one is ever spliced.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from lorepipe.symbols.outline import Symbol, read
from lorepipe.symbols.symbol import body_hash

_MOST_DEFINITIONS = 12
_LONG = 150  # Lines. A longer definition is taken a member at a time.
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
    ends = (s.end for s in known.symbols if s.end >= head and s.end - s.start < _LONG)
    end = next(ends, len(known.lines))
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
    inner = known.symbols[len(before) + 1 : len(known.symbols) - len(after)]
    is_long = outer.end - outer.start >= _LONG and known.symbols[len(before)] == outer
    if is_long and (part := _with_members_changed(known, outer, inner, lines, (head, last))):
        return before + part + _shifted(after, growth)
    # Out of its context, as in a namespace, a definition may read differently.
    if before + _part(known.grammar, known.lines, outer.start, outer.end) + after != known.symbols:
        return None
    part = _part(known.grammar, lines, outer.start, outer.end + growth)
    if not part or part[0][:4] != (outer.name, outer.kind, outer.start, outer.end + growth):
        return None
    return before + part + _shifted(after, growth)


def _with_members_changed(
    known: Version, outer: Symbol, inner: list[Symbol], lines: list[bytes], change: tuple[int, int]
) -> list[Symbol] | None:
    """A long class's symbols, from its header, its end, and the members around the change."""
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
    old = read(known.grammar, _joined(header + known.lines[first - 1 : last] + footer))
    text = _joined(abridged := header + lines[first - 1 : last + growth] + footer)
    new = read(known.grammar, text)
    if not (old.is_sound and new.is_sound and old.symbols and new.symbols):
        return None
    before, after = [s for s in inner if s.end < first], [s for s in inner if s.start > last]
    offset = first - 1 - len(header)
    span, expected = new.spans[0], (outer.name, outer.kind, 1, len(abridged))
    if (
        before + _shifted(old.symbols[1:], offset) + after != inner
        or new.symbols[0][:4] != expected
        or new.symbols[0].own_hash != old.symbols[0].own_hash
        or span.body >= len(_joined(header))
    ):
        return None
    whole = _joined(lines[outer.start - 1 : outer.end + growth])
    body = whole[span.body : len(whole) - (len(text) - span.end)]
    changed = outer._replace(end=outer.end + growth, body_hash=body_hash(body, outer.name))
    return [changed, *before, *_shifted(new.symbols[1:], offset), *_shifted(after, growth)]


def _joined(lines: Sequence[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def _alike(ours: Iterable[bytes], theirs: Iterable[bytes]) -> int:
    """How many lines the two start with in common."""
    differs = list(map(ne, ours, theirs))
    return next(compress(count(), differs), len(differs))


def _left_open(lines: Sequence[bytes]) -> list[int]:
    text = b"\n".join(lines)
    brackets = [text.count(opener) - text.count(closer) for opener, closer in _PAIRS]
    return brackets + [text.count(quote) % 2 for quote in _QUOTES]


def _part(grammar: str, lines: Sequence[bytes], first: int, last: int) -> list[Symbol]:
    symbols, _, is_sound = read(grammar, _joined(lines[first - 1 : last]))
    return _shifted(symbols, first - 1) if is_sound else []


def _shifted(symbols: list[Symbol], by: int) -> list[Symbol]:
    return [s._replace(start=s.start + by, end=s.end + by) for s in symbols] if by else symbols
