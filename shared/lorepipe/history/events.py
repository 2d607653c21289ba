"""What commits did to the names in the tree: files gained and lost, files and folders moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from posixpath import splitext
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lorepipe.git.changes import (
    RENAME_LIMIT,
    Changes,
    TreeChange,
    list_renames_between,
    list_with_renames,
)
from lorepipe.git.commits import Commit
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import GitError, Repository
from lorepipe.protocol.values import folders_of

_PAIRS_AT_ONCE = 1000

_Pair = tuple[TreeChange, TreeChange]


class PathEvent(NamedTuple):
    """A path was gained, lost, or moved to `target`. A folder's path ends with a slash.

    Where renames could not be sought, it is also `unpaired`, with `gained` or `lost` as `target`.
    """

    path: str
    kind: Literal["gained", "lost", "moved", "unpaired"]
    target: str = ""


def find_events(
    repo: Repository, commits: Sequence[Commit], changes: Changes
) -> tuple[dict[str, list[PathEvent]], list[str]]:
    """Return each commit's events, and the commits whose renames a partial clone may hide."""
    listed = {sha: changes.of(sha) for sha in changes.adding_or_removing()}
    # Comparing contents is the slow part, and few commits could hold a rename at all.
    suspects = [c for c in commits if c.sha in listed and _may_rename(listed[c.sha])]
    unsure = []
    if (renames := repo.if_held(lambda: _find_renames(repo, suspects))) is None:
        exact = list_with_renames(repo, suspects, exact=True)
        renames = {commit.sha: exact.of(commit.sha) for commit in suspects}
        unsure = [sha for sha, its_changes in renames.items() if _may_rename(its_changes)]
    listed |= renames
    return {sha: list(_events(its_changes)) for sha, its_changes in listed.items()}, unsure


def find_events_between(repo: Repository, old: str, new: str) -> list[PathEvent]:
    """Return the events of the whole way from one commit to another."""
    changes = repo.if_held(lambda: list_renames_between(repo, old, new))
    if changes is None:
        changes = list_renames_between(repo, old, new, exact=True)
    return list(_events(_pair_past_limit(repo, changes)))


def _find_renames(repo: Repository, commits: Sequence[Commit]) -> dict[str, list[TreeChange]]:
    """List each commit's changes with renames. A lost file costs only those of its own commit."""
    try:
        listing = list_with_renames(repo, commits)
    except GitError as error:
        if repo.is_partial or "unable to read" not in str(error):
            raise
        if half := len(commits) // 2:
            return _find_renames(repo, commits[:half]) | _find_renames(repo, commits[half:])
        [sha] = [commit.sha for commit in commits]
        return {sha: _mark_unpaired(list_with_renames(repo, commits, exact=True).of(sha))}
    return {commit.sha: _pair_past_limit(repo, listing.of(commit.sha)) for commit in commits}


def _may_rename(changes: Sequence[TreeChange]) -> bool:
    statuses = {change.status for change in changes if not change.is_folder}
    return {"A", "D"} <= statuses or any(status.startswith("AA") for status in statuses)


def _pair_past_limit(repo: Repository, changes: list[TreeChange]) -> list[TreeChange]:
    """Where git gave up on renames, find the files that changed only their extension.

    That is what a migration to another language does.
    """
    added, deleted = ([c for c in changes if c.status == s and not c.is_folder] for s in "AD")
    if len(added) * len(deleted) <= RENAME_LIMIT**2:
        return changes
    by_stem = {splitext(old.path)[0]: old for old in deleted}
    pairs = [(by_stem.pop(s), new) for new in added if (s := splitext(new.path)[0]) in by_stem]
    sources = {new.path: old.path for old, new in _select_alike(repo, pairs)}
    left = set(sources.values())
    return _mark_unpaired(
        [
            replace(c, status="R", sources=[sources[c.path]]) if c.path in sources else c
            for c in changes
            if c.is_folder or c.path not in left
        ]
    )


def _mark_unpaired(changes: list[TreeChange]) -> list[TreeChange]:
    """Give the status `?A` or `?D` to files among which a rename may have gone unseen."""
    if not _may_rename(changes):
        return changes
    return [
        replace(c, status=f"?{c.status}") if c.status in ("A", "D") and not c.is_folder else c
        for c in changes
    ]


def _select_alike(repo: Repository, pairs: Sequence[_Pair]) -> Iterator[_Pair]:
    """Yield the pairs of files that share half of their lines, as git asks of a rename."""
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        ids = [blob for old, new in some for blob in (old.before, new.after)]
        blobs = repo.if_held(partial(read_blobs, repo, ids)) or {}
        for old, new in some:
            before, after = (set(blobs.get(b, b"").splitlines()) for b in (old.before, new.after))
            if before and 2 * len(before & after) >= max(len(before), len(after)):
                yield old, new


def _events(changes: Sequence[TreeChange]) -> Iterator[PathEvent]:
    for change in changes:
        if change.is_folder:
            continue
        letters = set(change.status) - {"?"}
        if change.sources or letters in ({"A"}, {"D"}):
            kind: Literal["gained", "lost"] = (
                "gained" if change.sources or "A" in letters else "lost"
            )
            yield PathEvent(change.path, kind)
            if "?" in change.status:
                yield PathEvent(change.path, "unpaired", kind)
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
    return [change.path] if change.status in ("D", "?D") else change.sources


def _folder_pairs(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield the folder moves that a file's move suggests.

    `a/x/f` to `b/x/f` suggests `a/x` to `b/x`, and `a` to `b`.
    """
    for source, target in zip(folders_of(old), folders_of(new), strict=False):
        yield source, target
        if source.rpartition("/")[2] != target.rpartition("/")[2]:
            break
