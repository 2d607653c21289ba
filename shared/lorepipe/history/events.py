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
from lorepipe.git.repository import Repository
from lorepipe.protocol.values import folders_of

_PAIRS_AT_ONCE = 1000

_Pair = tuple[TreeChange, TreeChange]


class PathEvent(NamedTuple):
    """A path was gained, lost, or moved to `target`. A folder's path ends with a slash.

    Past git's rename limit a path is also `unpaired`, and `target` says if it was gained or lost.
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
    if (renames := repo.if_held(lambda: list_with_renames(repo, suspects))) is None:
        renames = list_with_renames(repo, suspects, exact=True)
        unsure = [commit.sha for commit in suspects if _may_rename(renames.of(commit.sha))]
    listed |= {commit.sha: _pair_past_limit(repo, renames.of(commit.sha)) for commit in suspects}
    return {sha: list(_events(its_changes)) for sha, its_changes in listed.items()}, unsure


def find_events_between(repo: Repository, old: str, new: str) -> list[PathEvent]:
    """Return the events of the whole way from one commit to another."""
    changes = repo.if_held(lambda: list_renames_between(repo, old, new))
    if changes is None:
        changes = list_renames_between(repo, old, new, exact=True)
    return list(_events(_pair_past_limit(repo, changes)))


def _may_rename(changes: Sequence[TreeChange]) -> bool:
    statuses = {change.status for change in changes if not change.is_folder}
    return {"A", "D"} <= statuses or any(status.startswith("AA") for status in statuses)


def _pair_past_limit(repo: Repository, changes: list[TreeChange]) -> list[TreeChange]:
    """Where git gave up on renames, find the files that changed only their extension.

    That is what a migration to another language does. The rest get the status `?A` or `?D`.
    """
    added, deleted = ([c for c in changes if c.status == s and not c.is_folder] for s in "AD")
    if len(added) * len(deleted) <= RENAME_LIMIT**2:
        return changes
    by_stem = {splitext(old.path)[0]: old for old in deleted}
    pairs = [(by_stem.pop(s), new) for new in added if (s := splitext(new.path)[0]) in by_stem]
    sources = {new.path: old.path for old, new in _select_alike(repo, pairs)}
    left = set(sources.values())
    mark = "?" if len(sources) < min(len(added), len(deleted)) else ""
    paired = []
    for change in changes:
        if change.is_folder or change.status not in ("A", "D"):
            paired.append(change)
        elif change.path in sources:
            paired.append(replace(change, status="R", sources=[sources[change.path]]))
        elif change.path not in left:
            paired.append(replace(change, status=mark + change.status))
    return paired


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
