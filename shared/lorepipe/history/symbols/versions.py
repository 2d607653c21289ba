"""What parsing has found, in a database beside the index. Any fault in it is only a miss.

Files as commits hold them, and their symbols. Each version is parsed once, when first needed.

A file's outline from that of a close version, parsing only the definitions that differ.

A parser recovers from an error by what surrounds it, so only text without one is ever spliced.
"""

import functools
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import compress, count
from operator import ne
from typing import NamedTuple, TypeVar

import msgspec

from lorepipe.git import changes
from lorepipe.git.changes import Change
from lorepipe.git.commits import Blobs
from lorepipe.git.repository import Repository
from lorepipe.history.index import code_fingerprint
from lorepipe.history.symbols.target import bare
from lorepipe.symbols.outline import Symbol, as_text, body_hash, grammar_of, read, symbols_in

Fact = TypeVar("Fact")

_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, tip TEXT, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS facts_by_tip ON facts (tip) WHERE tip IS NOT NULL;
"""
_FORGET_OLD_TIPS = """DELETE FROM facts WHERE tip IN (
    SELECT tip FROM facts WHERE tip IS NOT NULL
    GROUP BY tip ORDER BY max(rowid) DESC LIMIT -1 OFFSET 8
)"""
_PATIENCE = 0.05
_FACTS_A_WRITE = 500


class Cache:
    """With no folder it stores nothing."""

    def __init__(self, folder: str | None) -> None:
        self._path = folder and os.path.join(folder, f"symbols-{_fingerprint()}.sqlite")
        self._db: sqlite3.Connection | None = None
        self._unsaved: dict[str, tuple[str | None, bytes]] = {}

    def recall(
        self,
        key: str,
        kind: type[Fact],
        find: Callable[[], Fact],
        *,
        tip: str | None = None,
        is_sure: Callable[[], bool] = lambda: True,
    ) -> Fact:
        """The stored fact, or what `find` says. One tied to a `tip` is not kept for long."""
        if (stored := self._read(key)) is not None:
            with suppress(msgspec.DecodeError, TypeError):
                return msgspec.msgpack.decode(stored, type=kind)
        fact = find()
        if is_sure():
            self._unsaved[key] = tip, msgspec.msgpack.encode(fact)
        if len(self._unsaved) >= _FACTS_A_WRITE:
            self._save()
        return fact

    def close(self) -> None:
        self._save()
        if self._db:
            self._db.close()

    def _read(self, key: str) -> bytes | None:
        if key in self._unsaved:
            return self._unsaved[key][1]
        try:
            if db := self._open():
                row = db.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
                return row[0] if row else None
        except sqlite3.Error as fault:
            self._recover(fault)
        return None

    def _save(self) -> None:
        rows = [(key, *fact) for key, fact in self._unsaved.items()]
        self._unsaved.clear()
        try:
            if rows and (db := self._open()):
                with db:
                    db.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)
                    db.execute(_FORGET_OLD_TIPS)
        except sqlite3.Error as fault:
            self._recover(fault)

    def _open(self) -> sqlite3.Connection | None:
        if self._path and not self._db:
            if not os.path.exists(self._path):
                _remove_older_caches(os.path.dirname(self._path))
            self._db = sqlite3.connect(self._path, timeout=_PATIENCE)
            self._db.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
        return self._db

    def _recover(self, fault: sqlite3.Error) -> None:
        """Do without it for this run. A damaged file makes way for the next run's."""
        code = getattr(fault, "sqlite_errorcode", 0) & 0xFF
        if self._db:
            self._db.close()
        if self._path and code in (
            sqlite3.SQLITE_ERROR,
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_NOTADB,
        ):
            with suppress(OSError):
                os.remove(self._path)
        self._path = self._db = None


def _remove_older_caches(folder: str) -> None:
    """Those of other releases, but for the newest: a running server may still be using it."""
    with suppress(OSError):
        names = (n for n in os.listdir(folder) if n.startswith("symbols-") and n.endswith("sqlite"))
        for path in sorted((os.path.join(folder, n) for n in names), key=os.path.getmtime)[:-1]:
            os.remove(path)


@functools.cache
def _fingerprint() -> str:
    """Like the index, the cache is named after the code that fills it."""
    return code_fingerprint("symbols", "history/symbols")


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


_VERSIONS_KEPT = 256
_WORTH_SPLICING = 4096  # Bytes.
_SHORTEST_TELLING_LINE = 7  # Not `else:`, `break;` or a brace.


class OutOfTimeError(Exception):
    """The budget is spent. What was found so far is cached."""


class File(NamedTuple):
    path: str
    blob: str | None
    """None where there is no such file."""


class Definition(NamedTuple):
    """A name in one version of a file, with its overloads."""

    file: File
    name: str
    symbols: list[Symbol]

    @property
    def bodies(self) -> set[str]:
        return {symbol.body_hash for symbol in self.symbols}


class Sources:
    """Raises GitError for what the clone lacks."""

    def __init__(self, repo: Repository, facts: Cache, budget: float | None) -> None:
        self.blobs = Blobs(repo)
        self._repo = repo
        self._facts = facts
        self._deadline = float("inf") if budget is None else time.monotonic() + budget
        self._parsed: deque[tuple[str, Version]] = deque(maxlen=2)
        self.file = cache(self._file)
        self.text = lru_cache(_VERSIONS_KEPT)(self._text)
        self.outline = lru_cache(_VERSIONS_KEPT)(self._outline)
        self.changes = lru_cache(_VERSIONS_KEPT)(self._changes)

    def names(self, file: File) -> set[str]:
        return {symbol.name for symbol in self.outline(file)}

    def definition(self, file: File, name: str) -> Definition | None:
        symbols = [symbol for symbol in self.outline(file) if symbol.name == name]
        return Definition(file, name, symbols) if symbols else None

    def resemble(self, one: Definition, other: Definition) -> bool:
        """Whether they have one body, or half their lines in common."""
        if one.bodies & other.bodies:
            return True
        ours, theirs = self.telling_lines(one), self.telling_lines(other)
        return 4 * len(ours & theirs) >= len(ours) + len(theirs) > 0

    def telling_lines(self, definition: Definition) -> set[bytes]:
        """Those that say which function this is, apart from its name."""
        lines = self.text(definition.file).split(b"\n")
        name = bare(definition.name).encode()
        own = (line.strip() for s in definition.symbols for line in lines[s.start - 1 : s.end])
        return {
            line
            for line in own
            if len(line) >= _SHORTEST_TELLING_LINE and b" " + name + b"(" not in b" " + line
        }

    def keep_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTimeError

    def _file(self, commit: str, path: str) -> File:
        self.keep_time()
        return File(path, self.blobs.find(commit, path))

    def _text(self, file: File) -> bytes:
        self.keep_time()
        return self.blobs.read(file.blob) if file.blob else b""

    def _outline(self, file: File) -> list[Symbol]:
        if not file.blob:
            return []
        key = f"outline {file.blob}{os.path.splitext(file.path)[1]}"
        return self._facts.recall(key, list[Symbol], lambda: self._parse(file))

    def _parse(self, file: File) -> list[Symbol]:
        text = self.text(file)
        grammar = grammar_of(file.path, text)
        if not grammar or len(text) < _WORTH_SPLICING or b"\0" in text:
            return symbols_in(file.path, text)
        lines = as_text(text).split(b"\n")
        close = (v for path, v in self._parsed if (path, v.grammar) == (file.path, grammar))
        symbols = next(filter(None, (spliced(known, lines) for known in close)), None)
        if not symbols:
            symbols, _, is_sound = read(grammar, text)
            if not is_sound:
                return symbols
        self._parsed.appendleft((file.path, Version(grammar, lines, symbols)))
        return symbols

    def _changes(self, old: str, new: str) -> list[Change]:
        """The files that differ between two commits, with their renames."""

        def compare() -> list[Change]:
            self.keep_time()
            return [c for c in changes.renames_between(self._repo, old, new) if not c.is_folder]

        return self._facts.recall(f"changes {old} {new}", list[Change], compare)
