"""Finds the symbols that a declaration is about, and where each of them is today."""

from collections.abc import Iterator

from msgspec import Struct

from lorepipe.history.symbols.follow import Follower
from lorepipe.history.symbols.target import resolve
from lorepipe.history.symbols.versions import FileVersion, SymbolVersion
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.values import parse_scope
from lorepipe.symbols.outline import changed_between


class SymbolPlace(Struct, frozen=True, array_like=True, gc=False):
    """Where a symbol that a record is about can be found today."""

    path: str
    name: str | None = None
    """None for the file or folder as a whole."""
    is_gone: bool = False
    """Then this is where it was last seen."""
    origin: tuple[str, str] | None = None
    """The path and the name that the record's own commit knew."""


def list_scoped_names(declared: Declaration, path: str) -> list[str]:
    """List the symbols that `X-Scope` narrows a path to. An empty name means the whole path."""
    scopes = map(parse_scope, values(declared.trailers, "X-Scope"))
    return sorted({name or "" for scope, name in scopes if scope == path})


class DeclarationLocator:
    """Finds today's places for one declaration."""

    def __init__(self, follower: Follower, declared: Declaration) -> None:
        self._follower = follower
        self._reader, self._routes = follower.reader, follower.routes
        self._declared = declared
        self._sha = declared.sha or ""
        self._commit = self._routes.number(self._sha)

    def locate(self, path: str) -> list[SymbolPlace]:
        """Find the places for one of the declaration's paths, spelled as in its commit."""
        found = self._locate_scoped(path) if self._declared.scoped else self._locate_changed(path)
        return list(dict.fromkeys(found))

    def locate_file(self, path: str) -> list[SymbolPlace]:
        return [SymbolPlace(today) for today in self._follow_renames(path, self._commit)]

    def _locate_changed(self, path: str) -> Iterator[SymbolPlace]:
        new = self._reader.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        olds = [self._reader.file(self._routes.sha(parent), path) for parent in parents]
        old = olds[0] if olds else FileVersion(path, None)
        if not old.blob and not new.blob:
            # A submodule, or a file whose content is missing, which reading it will report.
            new = FileVersion(path, self._reader.blobs.listed(self._sha, path))
        elif parents and not (old.blob and new.blob) and len(self._declared.paths) > 1:
            for change in self._reader.changes(self._routes.sha(parents[0]), self._sha):
                if change.sources and path in (change.path, *change.sources):
                    old = FileVersion(change.sources[0], change.before)
                    new = FileVersion(change.path, change.after)
        names = self._diff_symbols(old, new)
        # A merge is about what it resolved, or failing that, what it brought in.
        names = names.intersection(*(self._diff_symbols(other, new) for other in olds[1:])) or names
        if not names:
            yield from self.locate_file(path)
        for name in sorted(names):
            yield from self._follow(name, old, new)

    def _locate_scoped(self, path: str) -> Iterator[SymbolPlace]:
        for written in list_scoped_names(self._declared, path):
            yield from self._locate_named(path, written) if written else self.locate_file(path)

    def _locate_named(self, path: str, written: str) -> Iterator[SymbolPlace]:
        """Locate a scoped name as its commit has it or removed it, or else as it is today."""
        new = self._reader.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        old = self._reader.file(self._routes.sha(parents[0]), path) if parents else new
        names = self._resolve(written, new) or self._resolve(written, old)
        for name in names:
            yield from self._follow(name, old, new)
        for today in [] if names else self._follow_renames(path, self._commit):
            file = self._reader.file(self._routes.sha(self._routes.tip), today)
            # What we never saw, such as a constant, is gone only if its word is.
            is_gone = written.rpartition(".")[2].encode() not in self._reader.text(file)
            meant = self._resolve(written, file)
            yield from [SymbolPlace(today, name) for name in meant] or [
                SymbolPlace(today, written, is_gone)
            ]

    def _resolve(self, written: str, file: FileVersion) -> list[str]:
        names = self._reader.names(file)
        return [written] if written in names else sorted(resolve(written, names))

    def _follow(self, name: str, old: FileVersion, new: FileVersion) -> Iterator[SymbolPlace]:
        commits = [self._commit]
        if not (symbol := self._reader.definition(new, name)):
            symbol = self._reader.definition(old, name)
            commits.insert(0, self._routes.parents(self._commit)[0])
        assert symbol
        origin = symbol.file.path, name
        for commit, last in self._follower.forward(symbol, commits):
            if commit == self._routes.tip:
                yield SymbolPlace(last.file.path, last.name, origin=origin)
            else:
                yield from self._locate_lost(last, commit, origin)

    def _locate_lost(
        self, last: SymbolVersion, commit: int, origin: tuple[str, str]
    ) -> Iterator[SymbolPlace]:
        """Locate a symbol that was lost. If its name came back, as by a revert, it is not gone."""
        for today in self._follow_renames(last.file.path, commit):
            file = self._reader.file(self._routes.sha(self._routes.tip), today)
            yield SymbolPlace(today, last.name, last.name not in self._reader.names(file), origin)

    def _diff_symbols(self, old: FileVersion, new: FileVersion) -> set[str]:
        # Records come newest first, so in this order each version is close to the one before.
        after, before = self._reader.outline(new), self._reader.outline(old)
        return {symbol.name for symbol in changed_between(before, after)}

    def _follow_renames(self, path: str, commit: int) -> list[str]:
        return sorted(self._routes.view.renames.follow(path, commit))
