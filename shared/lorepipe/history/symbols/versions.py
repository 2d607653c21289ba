"""Reads the versions of files that commits hold, and finds their symbols.

Each version is parsed once, when first needed, and its outline is cached by blob id.
"""

import os
import time
from collections import deque
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from lorepipe.git import changes
from lorepipe.git.changes import TreeChange
from lorepipe.git.objects import Blobs
from lorepipe.git.repository import Repository
from lorepipe.history.symbols.facts import Facts
from lorepipe.history.symbols.target import bare
from lorepipe.symbols.outline import Symbol, as_text, grammar_of, read_in_pieces, symbols_in
from lorepipe.symbols.splice import Version, splice_outline

_VERSIONS_KEPT = 256
_WORTH_SPLICING = 4096  # Bytes.
_SHORTEST_DISTINCTIVE_LINE = 7  # Not `else:`, `break;` or a brace.


class OutOfTimeError(Exception):
    """Raised when the time budget is spent. What was found so far is cached."""


class FileVersion(NamedTuple):
    """A path and the blob that some commit has there."""

    path: str
    blob: str | None
    """None where there is no such file."""


class SymbolVersion(NamedTuple):
    """A name in one version of a file, with its overloads."""

    file: FileVersion
    name: str
    symbols: list[Symbol]

    @property
    def bodies(self) -> set[str]:
        return {symbol.body_hash for symbol in self.symbols}


class FileReader:
    """Reads files and their symbols from commits. Raises GitError for what the clone lacks."""

    def __init__(self, repo: Repository, facts: Facts, budget: float | None) -> None:
        self.blobs = Blobs(repo)
        self._repo = repo
        self._facts = facts
        self._deadline = float("inf") if budget is None else time.monotonic() + budget
        self._parsed: deque[tuple[str, Version]] = deque(maxlen=2)
        self.file = cache(self._file)
        self.text = lru_cache(_VERSIONS_KEPT)(self._text)
        self._lines = lru_cache(8)(lambda file: self.text(file).split(b"\n"))
        self._squeezed = lru_cache(32)(lambda file: self.text(file).translate(None, b" \t\r\n"))
        self.outline = lru_cache(_VERSIONS_KEPT)(self._outline)
        self.changes = lru_cache(_VERSIONS_KEPT)(self._changes)

    def names(self, file: FileVersion) -> set[str]:
        return {symbol.name for symbol in self.outline(file)}

    def definition(self, file: FileVersion, name: str) -> SymbolVersion | None:
        symbols = [symbol for symbol in self.outline(file) if symbol.name == name]
        return SymbolVersion(file, name, symbols) if symbols else None

    def find_namesake(self, file: FileVersion, symbol: SymbolVersion) -> SymbolVersion | None:
        """Find a symbol's name in another version, which is not parsed if it lacks the word."""
        word = bare(symbol.name).encode()
        if word not in self.text(file) and word in self.text(symbol.file):
            return None
        return self.definition(file, symbol.name)

    def resemble(self, one: SymbolVersion, other: SymbolVersion) -> bool:
        """Return whether two symbols have the same body, or half their lines in common."""
        if one.bodies & other.bodies:
            return True
        ours, theirs = self.distinctive_lines(one), self.distinctive_lines(other)
        return 4 * len(ours & theirs) >= len(ours) + len(theirs) > 0

    def may_hold(
        self, file: FileVersion, symbol: SymbolVersion, *, beyond: FileVersion | None = None
    ) -> bool:
        """Check without parsing whether a file has enough of a symbol's text to resemble it.

        Text that the version `beyond` has as often does not count.
        """
        text, other = self._squeezed(file), self._squeezed(beyond) if beyond else b""
        lines = [b"".join(line.split()) for line in self.distinctive_lines(symbol)]
        sought = lines or [bare(symbol.name).encode()]
        held = (part for part in sought if text.count(part) > other.count(part))
        return any(islice(held, (len(sought) - 1) // 3, None))

    def distinctive_lines(self, definition: SymbolVersion) -> set[bytes]:
        """Return the lines that identify a symbol, leaving out short ones and its own name."""
        lines = self._lines(definition.file)
        name = bare(definition.name).encode()
        own = (line.strip() for s in definition.symbols for line in lines[s.start - 1 : s.end])
        return {
            line
            for line in own
            if len(line) >= _SHORTEST_DISTINCTIVE_LINE and b" " + name + b"(" not in b" " + line
        }

    def check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTimeError

    def _file(self, commit: str, path: str) -> FileVersion:
        self.check_deadline()
        return FileVersion(path, self.blobs.find(commit, path))

    def _text(self, file: FileVersion) -> bytes:
        self.check_deadline()
        return self.blobs.read(file.blob) if file.blob else b""

    def _outline(self, file: FileVersion) -> list[Symbol]:
        if not file.blob:
            return []
        key = f"outline {file.blob}{os.path.splitext(file.path)[1]}"
        return self._facts.recall(key, list[Symbol], lambda: self._parse(file))

    def _parse(self, file: FileVersion) -> list[Symbol]:
        text = self.text(file)
        grammar = grammar_of(file.path, text)
        if not grammar or len(text) < _WORTH_SPLICING or b"\0" in text:
            return symbols_in(file.path, text)
        lines = as_text(text).split(b"\n")
        close = (v for path, v in self._parsed if (path, v.grammar) == (file.path, grammar))
        symbols = next(filter(None, (splice_outline(known, lines) for known in close)), None)
        if not symbols:
            symbols, is_valid = read_in_pieces(grammar, text)
            if not is_valid:
                return symbols
        self._parsed.appendleft((file.path, Version(grammar, lines, symbols)))
        return symbols

    def _changes(self, old: str, new: str) -> list[TreeChange]:
        """List the files that differ between two commits, with their renames."""

        def compare() -> list[TreeChange]:
            self.check_deadline()
            return [
                c for c in changes.list_renames_between(self._repo, old, new) if not c.is_folder
            ]

        return self._facts.recall(f"changes {old} {new}", list[TreeChange], compare)
