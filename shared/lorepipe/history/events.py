"""What commits did to the names in the tree: files gained and lost, files and folders moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from lorepipe.git.changes import Changes, TreeChange, list_renames_between, list_with_renames
from lorepipe.git.commits import Commit
from lorepipe.git.repository import Repository
from lorepipe.protocol.values import folders_of


class PathEvent(NamedTuple):
    """A path was gained, lost, or moved to `target`. A folder's path ends with a slash."""

    path: str
    kind: Literal["gained", "lost", "moved"]
    target: str = ""


def find_events(
    repo: Repository, commits: Sequence[Commit], changes: Changes
) -> tuple[dict[str, list[PathEvent]], list[str]]:
    """Return each commit's events, and the commits whose renames a partial clone may hide."""
    listed = {sha: changes.of(sha) for sha in changes.adding_or_removing()}
    # Comparing contents is the slow part, and few commits could hold a rename at all.
    suspects = [c for c in commits if c.sha in listed and _may_rename(listed[c.sha])]
    unsure = []
    if (renames := repo.if_held(lambda: list_with_renames(repo, suspects))) is None:
        renames = list_with_renames(repo, suspects, exact=True)
        unsure = [commit.sha for commit in suspects if _may_rename(renames.of(commit.sha))]
    listed |= {commit.sha: renames.of(commit.sha) for commit in suspects}
    return {sha: list(_events(its_changes)) for sha, its_changes in listed.items()}, unsure


def find_events_between(repo: Repository, old: str, new: str) -> list[PathEvent]:
    """Return the events of the whole way from one commit to another."""
    changes = repo.if_held(lambda: list_renames_between(repo, old, new))
    if changes is None:
        changes = list_renames_between(repo, old, new, exact=True)
    return list(_events(changes))


def _may_rename(changes: Sequence[TreeChange]) -> bool:
    statuses = {change.status for change in changes if not change.is_folder}
    return {"A", "D"} <= statuses or any(status.startswith("AA") for status in statuses)


def _events(changes: Sequence[TreeChange]) -> Iterator[PathEvent]:
    for change in changes:
        if change.is_folder:
            continue
        if change.sources or set(change.status) == {"A"}:
            yield PathEvent(change.path, "gained")
        elif set(change.status) == {"D"}:
            yield PathEvent(change.path, "lost")
        for source in change.sources:
            yield PathEvent(source, "moved", change.path)
    yield from _folder_moves(changes)


def _folder_moves(changes: Sequence[TreeChange]) -> Iterator[PathEvent]:
    """Yield a move for each folder that is gone, if most of its files went to one new one."""
    folders = [change for change in changes if change.is_folder]
    gone = {name for change in folders for name in _names_lost(change)}
    new = {change.path for change in folders if change.status in ("A", "R")}
    if not gone or not new:
        return
    files = [change for change in changes if not change.is_folder]
    sizes = Counter(f for change in files for name in _names_lost(change) for f in folders_of(name))
    votes = Counter(
        pair
        for change in files
        for old in change.sources
        for pair in _folder_pairs(old, change.path)
    )
    for (source, target), count in votes.items():
        if source in gone and target in new and count * 2 > sizes[source]:
            yield PathEvent(f"{source}/", "moved", f"{target}/")


def _names_lost(change: TreeChange) -> list[str]:
    return [change.path] if change.status == "D" else change.sources


def _folder_pairs(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield the folder moves that a file's move suggests.

    `a/x/f` to `b/x/f` suggests `a/x` to `b/x`, and `a` to `b`.
    """
    for source, target in zip(folders_of(old), folders_of(new), strict=False):
        yield source, target
        if source.rpartition("/")[2] != target.rpartition("/")[2]:
            break
