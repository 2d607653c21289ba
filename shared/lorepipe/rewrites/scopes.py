"""Following the paths of a record through the renames that a rewrite passes over.

Readers follow only the renames made after a record's commit. Those among the rewritten commits,
or on their new base, come before it, so a copy must name its files as the new commit does.
"""

from collections.abc import Callable, Iterable, Sequence

from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import merge_base
from lorepipe.history import index
from lorepipe.history.events import PathEvent, find_events, find_events_between
from lorepipe.history.read import CommitSet
from lorepipe.protocol.keys import values
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.values import folders_of, format_scope, parse_scope

Scope = tuple[str, str | None]
"""A path, and the symbol that it is narrowed to."""

_ROOM = MESSAGE_LIMIT.size // 2
"""What the scopes of one note or message may take up, in bytes."""


class RenameTrail:
    """A sequence of renames of files and folders."""

    def __init__(self, reaches: Callable[[str, str], bool]) -> None:
        self._reaches = reaches
        self._moves: dict[str, list[tuple[int, str, str]]] = {}
        """For each former name: the move's place in order, its commit, and the new name."""
        self._steps = 0

    @classmethod
    def between(cls, repo: Repository, old: str, new: str) -> "RenameTrail":
        """Find the renames that lead from one commit's tree to another's."""
        trail = cls(lambda newer, older: False)
        trail._add(new, find_events_between(repo, old, new))
        return trail

    @classmethod
    def through(cls, sources: CommitSet, onto: str | None = None) -> "RenameTrail":
        """Find the renames among the sources, then those that `onto` made since they forked."""
        trail, repo = cls(sources.reaches), sources.repo
        if not sources.declarations or sources.changes is None:
            return trail
        events, unsure = find_events(repo, sources.commits, sources.changes)
        if unsure:
            sources.gaps.append(index.PARTIAL)
        for commit in sources.commits:
            trail._add(commit.sha, events.get(commit.sha, ()))
            inside = [parent for parent in commit.parents if parent in sources]
            # A merge of trunk brings renames that no source made.
            if inside and len(inside) < len(commit.parents):
                trail._add(commit.sha, find_events_between(repo, inside[0], commit.sha))
        fork = onto and merge_base(repo, sources.commits[-1].sha, onto)
        if onto and fork and fork != onto:
            trail._add(onto, find_events_between(repo, fork, onto))
        return trail

    def follow(self, path: str, since: str) -> str:
        """Return the last name of the file or folder that was called `path` at commit `since`."""
        step = -1
        while self._moves and (move := self._next_move(path, since, step)):
            step, path = move
        return path

    def follow_scopes(self, declarations: Sequence[Declaration]) -> list[Scope]:
        """Return all that one record's declarations cover, under the last names.

        Scopes accumulate, but on one commit an `X-Scope` replaces what the commit changed.
        """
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

    def _next_move(self, path: str, since: str, after: int) -> tuple[int, str] | None:
        """Find the path's first move after a step. A file's own move wins over its folder's."""
        containers = [path, f"{path}/", *(f"{folder}/" for folder in folders_of(path))]
        moves = (
            (step, target.removesuffix("/") + path[len(source.removesuffix("/")) :])
            for source in containers
            for step, sha, target in self._moves.get(source, ())
            if step > after and (sha == since or not self._reaches(since, sha))
        )
        return min(moves, key=lambda move: move[0], default=None)

    def _add(self, sha: str, events: Iterable[PathEvent]) -> None:
        self._steps += 1
        for event in events:
            if event.kind == "moved":
                self._moves.setdefault(event.path, []).append((self._steps, sha, event.target))


def fit_scopes(
    records: Sequence[Sequence[Scope]], copies: Sequence[int] = ()
) -> list[Sequence[Scope]]:
    """Widen the longest lists of scopes to folders, until all of them fit in one note.

    `copies` says how often each list will be written, if not once. A list that is widened to the
    top level is empty, and covers what the new commit changes.
    """
    fitted, copies = list(records), copies or [1] * len(records)
    sizes = [_measure(scopes) * count for scopes, count in zip(fitted, copies, strict=True)]
    while sum(sizes) > _ROOM:
        longest = sizes.index(max(sizes))
        paths = {path for path, _ in fitted[longest]}
        depth = max(path.count("/") for path in paths)
        wider = {"/".join(path.split("/")[:depth]) for path in paths} if depth else ()
        fitted[longest] = [(path, None) for path in sorted(wider)]
        sizes[longest] = _measure(fitted[longest]) * copies[longest]
    return fitted


def _measure(scopes: Iterable[Scope]) -> int:
    return sum(len(f"X-Scope: {format_scope(*scope)}\n".encode()) for scope in scopes)
