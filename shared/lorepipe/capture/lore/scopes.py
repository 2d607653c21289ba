"""Lore lists files and bare symbols apart. The commit's sources say which is in which."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.capture.lore.decision import Decision
from lorepipe.capture.lore.translation import as_value
from lorepipe.decoding import decode
from lorepipe.git.commits import read_blobs, read_commits
from lorepipe.git.process import GitError
from lorepipe.git.repository import Repository
from lorepipe.git.trees import covered_paths
from lorepipe.protocol.scope import format_scope
from lorepipe.symbols.changes import changed_symbols
from lorepipe.symbols.outline import outline
from lorepipe.wire import Trailer


class Scopes(NamedTuple):
    trailers: list[Trailer]
    is_guess: bool
    """A partial clone lacked sources that would have placed the symbols."""


class Source:
    """A file as a commit left it, and as it found it."""

    def __init__(self, path: str, old: bytes, new: bytes) -> None:
        symbols = outline(path, new)
        self._defined = [symbol.name for symbol in symbols or ()]
        self._changed = [s.name for s in changed_symbols(path, old, new)] if symbols else []
        self._words = set(re.findall(r"\w+", decode(new))) if symbols is None else set()

    def changed(self, name: str) -> list[str]:
        """A class counts as changed with its methods."""
        touched = [f"{each}." for each in self._changed]
        return [n for n in self.defined(name) if any(t.startswith(f"{n}.") for t in touched)]

    def defined(self, name: str) -> list[str]:
        ending = "." + name.replace("::", ".")
        return [each for each in self._defined if f".{each}".endswith(ending)]

    def mentioned(self, name: str) -> list[str]:
        """All that can be said without a grammar."""
        return [name] if name in self._words else []


def scopes_of(repo: Repository, commit: str, decision: Decision) -> Scopes:
    """A file with none of the symbols is covered whole. A symbol with no file is kept as text."""
    listed = [path for name in decision.files if (path := _from_root(name, repo.root))]
    symbols = [as_value(symbol).removesuffix("()") for symbol in decision.symbols]
    if symbols and not listed:
        listed = covered_paths(repo, read_commits(repo, [commit]))[commit]
    sources = _sources(repo, commit, listed) if symbols else {}
    placed = {symbol: _places(symbol, listed, sources) for symbol in symbols if symbol}
    scopes = [place for places in placed.values() for place in places]
    narrowed = {path for path, _ in scopes}
    unplaced = [symbol for symbol, places in placed.items() if not places]
    if len(set(listed)) == 1:
        scopes += [(listed[0], symbol) for symbol in unplaced]
        unplaced = []
    scopes += [(path, "") for path in listed if path not in narrowed]
    trailers = [
        *(Trailer("X-Scope", format_scope(*scope)) for scope in sorted(set(scopes))),
        *(Trailer("X-Symbol", symbol) for symbol in unplaced),
    ]
    is_unseen = repo.is_partial and not all(placed.values()) and sources.keys() != set(listed)
    return Scopes(trailers, is_guess=is_unseen)


def _places(symbol: str, paths: list[str], sources: dict[str, Source]) -> list[tuple[str, str]]:
    """Of several functions with one name, such as `__init__`, those that the commit changed."""
    for path in paths:
        if symbol.startswith((f"{path}#", f"{path}:")):
            return [(path, symbol.removeprefix(path).lstrip("#:"))]
    for sign in (Source.changed, Source.defined, Source.mentioned):
        if found := [(path, n) for path, source in sources.items() for n in sign(source, symbol)]:
            return found
    return []


def _sources(repo: Repository, commit: str, paths: list[str]) -> dict[str, Source]:
    def names(path: str) -> Iterator[str]:
        return (f"{revision}:{path}" for revision in (f"{commit}^", commit))

    askable = [path for path in paths if path.isprintable()]
    try:
        blobs = read_blobs(repo, [name for path in askable for name in names(path)])
    except GitError:
        if not repo.is_partial:
            raise
        return {}
    present = (path for path in askable if f"{commit}:{path}" in blobs)
    return {path: Source(path, *(blobs.get(n, b"") for n in names(path))) for path in present}


def _from_root(name: str, root: str | None) -> str | None:
    """None for what lies outside the repository, such as a diff's /dev/null."""
    name = name.encode(errors="replace").decode().replace("\\", "/")
    path = posixpath.normpath(name).removeprefix(f"{root}/" if root else "")
    return None if path.partition("/")[0] in ("", ".", "..") else path
