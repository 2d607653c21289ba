"""The change that a capture is bound to, and how to recognise it in a later commit or a stash."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from lorepipe.git.changes import TreeChange, list_between, list_changes, list_committed, list_staged
from lorepipe.git.commits import read_authorship, read_commits
from lorepipe.git.objects import read_blobs
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import (
    find_unreached,
    list_branch_tips,
    list_parents,
    read_reflog,
)

Files = dict[str, str]
"""Each changed path, with the mode and blob that it ends up with. No diff setting affects it."""

_COMMITS_EXAMINED = 50
_STASHES_EXAMINED = 50


class Binding(Struct):
    """HEAD, and what is staged on top of it."""

    base: str | None
    files: Files


def staged_binding(repo: Repository) -> Binding:
    """Return HEAD and the staged files. In a hook, they are what the commit will hold."""
    return Binding(repo.head, map_files(list_staged(repo)))


def map_files(changes: Iterable[TreeChange]) -> Files:
    return {change.path: f"{change.mode} {change.after}" for change in changes}


def follow_rewrite(repo: Repository, commit: str) -> str | None:
    """Return the commit, or its copy after an amend or a rebase, which keep author and date."""
    if repo.find_commit(commit) is None:
        return None
    if not find_unreached(repo, [commit], list_branch_tips(repo)):
        return commit
    original = read_authorship(repo, commit, limit=1)[commit]
    later = read_authorship(repo, "HEAD", [commit])
    copies = [sha for sha, each in later.items() if each[:2] == original[:2]]
    copies = [sha for sha in copies if later[sha] == original] or copies
    return copies[0] if len(copies) == 1 else None


def is_same_change(repo: Repository, one: Binding, other: Binding) -> bool:
    """Whether `other` makes the change of `one`, perhaps on another base or after a formatter.

    A formatter moves, respells and drops words but adds next to none, while new work adds them.
    """
    if one == other:
        return True
    if not one.files or one.files.keys() != other.files.keys():
        return False
    paths = [path for path in one.files if one.files[path] != other.files[path]]
    if not all(each.files[path].startswith("100") for each in (one, other) for path in paths):
        return False  # A deletion, a link or a submodule.
    size, kept, novel = _compare_words(repo, one, other, paths)
    return 2 * kept >= size and 10 * novel <= size


def is_stashed(repo: Repository, binding: Binding) -> bool:
    """Whether a stash holds this change."""
    return any(holds_change(repo, binding, stash) for stash in list_stashes(repo))


def find_commits(repo: Repository, binding: Binding) -> tuple[str | None, str | None]:
    """Find the first commit that made a change, and the very next commit if it has those files."""
    base = [binding.base] if binding.base else []
    graph = list_parents(repo, filter(None, [repo.head]), base)
    since = [sha for sha, parents in graph.items() if len(parents) < 2][:_COMMITS_EXAMINED]
    listing = list_changes(repo, since)
    next_commit = None
    for sha in since:
        made = Binding(next(iter(graph[sha]), None), map_files(listing.of(sha)))
        if holds_change(repo, binding, made):
            return sha, next_commit
        if graph[sha] == base and binding.files.keys() <= made.files.keys():
            next_commit = next_commit or sha
    return None, next_commit


def list_stashes(repo: Repository) -> list[Binding]:
    """List the change of each stash, oldest first, with its untracked files."""
    stashes = []
    for sha, _ in reversed(read_reflog(repo, "refs/stash", limit=_STASHES_EXAMINED)):
        untracked = repo.find_commit(f"{sha}^3")
        added = list_committed(repo, untracked) if untracked else []
        stashes.append(Binding(f"{sha}^", map_files([*list_between(repo, f"{sha}^", sha), *added])))
    return stashes


def committed_binding(repo: Repository, commit: str) -> Binding:
    """Return the change that a commit made to its first parent."""
    parents = read_commits(repo, [commit])[0].parents
    return Binding(next(iter(parents), None), map_files(list_committed(repo, commit)))


def includes_edit(repo: Repository, change: Binding, edit: Binding, path: str) -> bool:
    """Whether `change` does to a file most of what `edit` does, as after `git stash apply`."""
    if path not in change.files:
        return False
    size, kept, _ = _compare_words(repo, edit, change, [path])
    return 2 * kept > size or change.files[path] == edit.files[path]


def holds_change(repo: Repository, binding: Binding, larger: Binding) -> bool:
    """Whether `larger` makes this change, and perhaps changes other files too."""
    own = {path: entry for path, entry in larger.files.items() if path in binding.files}
    return bool(own) and is_same_change(repo, binding, Binding(larger.base, own))


def _count_words(repo: Repository, binding: Binding, path: str) -> list[Counter[bytes]]:
    """Count the words of a file before and after a change."""
    names = [f"{binding.base}:{path}", binding.files[path].partition(" ")[2]]
    askable = names if binding.base and path.isprintable() else names[1:]
    blobs = repo.if_held(lambda: read_blobs(repo, askable)) or {}
    return [Counter(re.findall(rb"[\w\x80-\xff]+", blobs.get(n, b"").lower())) for n in names]


def _compare_words(
    repo: Repository, one: Binding, other: Binding, paths: Iterable[str]
) -> tuple[int, int, int]:
    """Count the words that `one` changes, those that both change, and `other`'s new ones."""
    size = kept = novel = 0
    for path in paths:
        (before, after), (old, new) = (_count_words(repo, each, path) for each in (one, other))
        added, removed = after - before, before - after
        size += added.total() + removed.total()
        kept += (added & (new - old)).total() + (removed & (old - new)).total()
        novel += len((new - old).keys() - after.keys())
    return size, kept, novel
