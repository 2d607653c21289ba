"""Whether a new commit holds the work of old ones, where git does not say so."""

from collections.abc import Sequence

from lorepipe.git.changes import Change, changes
from lorepipe.git.commits import read_blobs
from lorepipe.git.repository import Git
from lorepipe.text import decode_path

Lines = set[tuple[bool, bytes]]
"""Lines that were added (True) or removed."""

_DIRTY = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
_STASHED = ("log", "--walk-reflogs", "--max-count=20", "--ignore-missing", "--format=%H")


def uncommitted_paths(git: Git) -> set[str]:
    """The files with changes in the work tree, the index or a recent stash."""
    paths = {decode_path(row[3:]) for row in git.run(*_DIRTY).split(b"\0") if row}
    for stash in git.text(*_STASHED, "refs/stash", "--", ok=(0, 128)).split():
        names = git.run("diff-tree", "-r", "-z", "--name-only", f"{stash}^", stash)
        paths.update(decode_path(name) for name in names.split(b"\0") if name)
    return paths


class Remains:
    def __init__(self, git: Git, new: str, olds: Sequence[str]) -> None:
        self._git = git
        self._changes = changes(git, [*olds, new])
        self._made = {change.path: change for change in self._changes.of(new)}
        self._blobs: dict[str, bytes] = {}

    def paths(self, old: str) -> list[str]:
        return [change.path for change in self._changes.of(old)]

    def shares_a_path(self, old: str) -> bool:
        return not self._made.keys().isdisjoint(self.paths(old))

    def holds_all_of(self, old: str) -> bool:
        return all(self._share(change) == 1 for change in self._changes.of(old))

    def holds_some_of(self, old: str) -> bool:
        """The user may have gone on editing, so half of one file's change is enough."""
        return any(self._share(change) >= 0.5 for change in self._changes.of(old))

    def taken(self, olds: Sequence[str], tip: str | None) -> list[str]:
        """Those whose work the new commit holds. Empty commits go along with any."""
        held = {
            sha
            for sha in olds
            if self.shares_a_path(sha)
            if self.holds_some_of(sha) or (tip and self._ends_like(sha, tip))
        }
        return [sha for sha in olds if sha in held or (held and not self.paths(sha))]

    def left_out_any_of(self, olds: Sequence[str]) -> bool:
        """The new commit does not touch a file that these commits, taken together, change."""
        steps = [change for sha in olds for change in self._changes.of(sha)]
        first = {change.path: change.before for change in reversed(steps)}
        last = {change.path: change.after for change in steps}
        return any(first[path] != last[path] and path not in self._made for path in first)

    def _ends_like(self, old: str, tip: str) -> bool:
        """One of the files is as `tip` left it, though later commits rewrote every line."""
        shared = [path for path in self.paths(old) if path in self._made]
        same = self._git.text("ls-tree", "-r", "--full-tree", tip, "--", *shared[:100]).split()
        return any(self._made[path].after in same for path in shared)

    def _share(self, change: Change) -> float:
        made = self._made.get(change.path)
        if made is None:
            return 0
        if made.after == change.after:
            return 1
        wanted = self._lines(change)
        return len(wanted & self._lines(made)) / len(wanted) if wanted else 0

    def _lines(self, change: Change) -> Lines:
        ids = (change.before, change.after)
        if unread := [blob for blob in ids if blob not in self._blobs]:
            self._blobs |= dict.fromkeys(unread, b"") | read_blobs(self._git, unread)
        before, after = (set(map(bytes.strip, self._blobs[blob].splitlines())) for blob in ids)
        return {(line in after, line) for line in before ^ after if line}
