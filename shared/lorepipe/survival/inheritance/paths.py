"""What a record covers, under the names that its files have once the commits are one."""

from collections.abc import Iterable, Sequence

from lorepipe.history import gaps
from lorepipe.history.events import Event, events_between, find_events
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.scope import folders_of, parse_scope
from lorepipe.protocol.vocabulary import values
from lorepipe.survival.inheritance.sources import Sources

Scope = tuple[str, str | None]
"""A path, and the symbol that it is narrowed to."""


class Trail:
    """The renames among the sources, then those that `onto` made since it parted from them."""

    def __init__(self, sources: Sources, onto: str | None = None) -> None:
        self._sources = sources
        self._moves: dict[str, list[tuple[int, str, str]]] = {}
        """For each former name: the move's place in order, its commit, and the new name."""
        self._steps = 0
        if not sources.declarations or sources.changes is None:
            return
        repo = sources.repo
        events, unsure = find_events(repo, sources.commits, sources.changes)
        if unsure:
            sources.gaps.append(gaps.PARTIAL)
        for commit in sources.commits:
            self._add(commit.sha, events.get(commit.sha, ()))
            inside = [parent for parent in commit.parents if parent in sources]
            # A merge of trunk brings renames that no source made.
            if inside and len(inside) < len(commit.parents):
                self._add(commit.sha, events_between(repo, inside[0], commit.sha))
        if onto:
            fork = repo.text("merge-base", sources.commits[-1].sha, onto, ok=(0, 1))
            if fork and fork != onto:
                self._add(onto, events_between(repo, fork, onto))

    def scopes(self, declarations: Sequence[Declaration]) -> list[Scope]:
        """Scopes accumulate, but on one commit an `X-Scope` replaces what the commit changed."""
        scoped = {declared.sha for declared in declarations if declared.scoped}
        found: set[Scope] = set()
        for declared in declarations:
            own: Iterable[Scope] = ()
            if declared.scoped:
                own = map(parse_scope, filter(None, values(declared.trailers, "X-Scope")))
            elif declared.sha not in scoped:
                own = ((path, None) for path in declared.paths)
            found.update((self.follow(path, declared.sha or ""), symbol) for path, symbol in own)
        return sorted(found, key=lambda scope: (scope[0], scope[1] or ""))

    def follow(self, path: str, since: str) -> str:
        """The last name of what was called `path` at commit `since`."""
        step = -1
        while self._moves and (move := self._next_move(path, since, step)):
            step, path = move
        return path

    def _next_move(self, path: str, since: str, after: int) -> tuple[int, str] | None:
        """Within a commit, a file's own move wins over its folder's."""
        containers = [path, f"{path}/", *(f"{folder}/" for folder in folders_of(path))]
        moves = (
            (step, target.removesuffix("/") + path[len(source.removesuffix("/")) :])
            for source in containers
            for step, sha, target in self._moves.get(source, ())
            if step > after and (sha == since or not self._sources.reaches(since, sha))
        )
        return min(moves, key=lambda move: move[0], default=None)

    def _add(self, sha: str, events: Iterable[Event]) -> None:
        self._steps += 1
        for event in events:
            if event.kind == "moved":
                self._moves.setdefault(event.path, []).append((self._steps, sha, event.target))
