"""Deciding by content whether a new commit holds the work of old ones, where git does not say."""

from collections.abc import Sequence

from lorepipe.git.changes import TreeChange, list_between, list_changes
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import Git
from lorepipe.git.worktree import list_stashed, list_uncommitted

Lines = set[tuple[bool, bytes]]
"""Lines that were added (True) or removed."""


def find_unfinished_paths(git: Git) -> set[str]:
    """Return the files with changes in the work tree, the index or a recent stash."""
    return list_stashed(git).union(list_uncommitted(git))


class WorkComparison:
    """One new commit's changes, compared with those of some old commits."""

    def __init__(self, git: Git, new: str, olds: Sequence[str]) -> None:
        self._git = git
        self._new = new
        self._changes = list_changes(git, [*olds, new])
        self._made = {change.path: change for change in self._changes.of(new)}
        self._blobs: dict[str, bytes] = {}

    def paths(self, old: str) -> list[str]:
        return [change.path for change in self._changes.of(old)]

    def shares_a_path(self, old: str) -> bool:
        return not self._made.keys().isdisjoint(self.paths(old))

    def holds_all_of(self, old: str) -> bool:
        return all(self._share(change) == 1 for change in self._changes.of(old))

    def holds_some_of(self, old: str) -> bool:
        """Whether half of one file's change is there. The user may have edited on."""
        return any(self._share(change) >= 0.5 for change in self._changes.of(old))

    def select_taken(self, olds: Sequence[str], tip: str | None) -> list[str]:
        """Return the old commits whose work is there. Empty ones go with any other."""
        differing = {c.path for c in list_between(self._git, tip, self._new)} if tip else None
        held = {
            sha
            for sha in olds
            if self.shares_a_path(sha)
            if self.holds_some_of(sha)
            or (differing is not None and self._ends_alike(sha, differing))
        }
        return [sha for sha in olds if sha in held or (held and not self.paths(sha))]

    def left_out_any_of(self, olds: Sequence[str]) -> bool:
        """Whether the new commit omits a file that these change, taken together."""
        steps = [change for sha in olds for change in self._changes.of(sha)]
        first = {change.path: change.before for change in reversed(steps)}
        last = {change.path: change.after for change in steps}
        return any(first[path] != last[path] and path not in self._made for path in first)

    def _ends_alike(self, old: str, differing: set[str]) -> bool:
        """Whether one of its files is as the old tip left it, even if every line was rewritten."""
        made = (self._made[path] for path in self.paths(old) if path in self._made)
        return any(change.status != "D" and change.path not in differing for change in made)

    def _share(self, change: TreeChange) -> float:
        """Return the fraction of this change's lines that the new commit also makes."""
        made = self._made.get(change.path)
        if made is None:
            return 0
        if made.after == change.after:
            return 1
        wanted = self._lines(change)
        return len(wanted & self._lines(made)) / len(wanted) if wanted else 0

    def _lines(self, change: TreeChange) -> Lines:
        ids = (change.before, change.after)
        if unread := [blob for blob in ids if blob not in self._blobs]:
            self._blobs |= dict.fromkeys(unread, b"") | read_blobs(self._git, unread)
        before, after = (set(map(bytes.strip, self._blobs[blob].splitlines())) for blob in ids)
        return {(line in after, line) for line in before ^ after if line}
