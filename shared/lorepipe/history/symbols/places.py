"""The symbols that a declaration is about, and where each of them is today."""

from collections.abc import Iterator

from msgspec import Struct

from lorepipe.history.symbols.following import Follower
from lorepipe.history.symbols.names import resolve
from lorepipe.history.symbols.sources import Definition, File
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.scope import parse_scope
from lorepipe.protocol.vocabulary import values
from lorepipe.symbols.changes import changed_between


class Place(Struct, frozen=True, array_like=True, gc=False):
    path: str
    name: str | None = None
    """None for the file or folder as a whole."""
    is_gone: bool = False
    """Then this is where it was last seen."""
    origin: tuple[str, str] | None = None
    """The path and the name that the record's own commit knew."""


def scoped_names(declared: Declaration, path: str) -> list[str]:
    """What `X-Scope` narrows a path to. An empty name stands for the whole of it."""
    scopes = map(parse_scope, values(declared.trailers, "X-Scope"))
    return sorted({name or "" for scope, name in scopes if scope == path})


class Placer:
    """Places one declaration."""

    def __init__(self, follower: Follower, declared: Declaration) -> None:
        self._follower = follower
        self._sources, self._routes = follower.sources, follower.routes
        self._declared = declared
        self._sha = declared.sha or ""
        self._commit = self._routes.number(self._sha)

    def places(self, path: str) -> list[Place]:
        """`path` is one of the declaration's, as its commit spelled it."""
        found = self._scoped(path) if self._declared.scoped else self._changed(path)
        return list(dict.fromkeys(found))

    def whole(self, path: str) -> list[Place]:
        return [Place(today) for today in self._todays_names(path, self._commit)]

    def _changed(self, path: str) -> Iterator[Place]:
        new = self._sources.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        olds = [self._sources.file(self._routes.sha(parent), path) for parent in parents]
        old = olds[0] if olds else File(path, None)
        if not old.blob and not new.blob:
            # A submodule, or a file whose content is missing, which reading it will report.
            new = File(path, self._sources.blobs.listed(self._sha, path))
        elif parents and not (old.blob and new.blob) and len(self._declared.paths) > 1:
            for change in self._sources.changes(self._routes.sha(parents[0]), self._sha):
                if change.sources and path in (change.path, *change.sources):
                    old = File(change.sources[0], change.before)
                    new = File(change.path, change.after)
        names = self._differing(old, new)
        # A merge is about what it resolved, or failing that, what it brought in.
        names = names.intersection(*(self._differing(other, new) for other in olds[1:])) or names
        if not names:
            yield from self.whole(path)
        for name in sorted(names):
            yield from self._followed(name, old, new)

    def _scoped(self, path: str) -> Iterator[Place]:
        for written in scoped_names(self._declared, path):
            yield from self._named(path, written) if written else self.whole(path)

    def _named(self, path: str, written: str) -> Iterator[Place]:
        """The commit has the symbol, or removed it, or else the name is taken as it is today."""
        new = self._sources.file(self._sha, path)
        parents = self._routes.parents(self._commit)
        old = self._sources.file(self._routes.sha(parents[0]), path) if parents else new
        names = self._meant(written, new) or self._meant(written, old)
        for name in names:
            yield from self._followed(name, old, new)
        for today in [] if names else self._todays_names(path, self._commit):
            file = self._sources.file(self._routes.sha(self._routes.tip), today)
            # What we never saw, such as a constant, is gone only if its word is.
            is_gone = written.rpartition(".")[2].encode() not in self._sources.text(file)
            meant = self._meant(written, file)
            yield from [Place(today, name) for name in meant] or [Place(today, written, is_gone)]

    def _meant(self, written: str, file: File) -> list[str]:
        names = self._sources.names(file)
        return [written] if written in names else sorted(resolve(written, names))

    def _followed(self, name: str, old: File, new: File) -> Iterator[Place]:
        commits = [self._commit]
        if not (symbol := self._sources.definition(new, name)):
            symbol = self._sources.definition(old, name)
            commits.insert(0, self._routes.parents(self._commit)[0])
        assert symbol
        origin = symbol.file.path, name
        for commit, last in self._follower.forward(symbol, commits):
            if commit == self._routes.tip:
                yield Place(last.file.path, last.name, origin=origin)
            else:
                yield from self._lost(last, commit, origin)

    def _lost(self, last: Definition, commit: int, origin: tuple[str, str]) -> Iterator[Place]:
        """A name that has come back, after a revert or a syntax error, has its records again."""
        for today in self._todays_names(last.file.path, commit):
            file = self._sources.file(self._routes.sha(self._routes.tip), today)
            yield Place(today, last.name, last.name not in self._sources.names(file), origin)

    def _differing(self, old: File, new: File) -> set[str]:
        # Records come newest first, so in this order each version is close to the one before.
        after, before = self._sources.outline(new), self._sources.outline(old)
        return {symbol.name for symbol in changed_between(before, after)}

    def _todays_names(self, path: str, commit: int) -> list[str]:
        return sorted(self._routes.view.renames.follow(path, commit))
