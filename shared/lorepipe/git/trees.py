"""Which paths commits changed, as `git diff-tree` reports them."""

from collections.abc import Sequence

from msgspec import Struct

from lorepipe.decoding import decode_path
from lorepipe.git.commits import Commit, lines
from lorepipe.git.process import Git

_DIFF_TREE = ("diff-tree", "--stdin", "-r", "-z", "--raw", "--root", "--ignore-submodules=none")
_EACH_PARENT = ("-c", "--combined-all-paths")
_FOLDER_MODE = b"040000"


class Change(Struct, gc=False):
    status: str
    """Git's letter, or for a merge one letter a parent."""
    path: str
    sources: list[str]
    """Its other names in the parents."""
    is_folder: bool
    before: str
    after: str
    """The object's id, all zeros where there is none."""


Changes = dict[str, list[Change]]
"""By commit. One that changed nothing is absent."""


def changes(git: Git, shas: Sequence[str]) -> Changes:
    """For a merge, the paths that differ from every parent. A rename is a loss and a gain."""
    return _diff_tree(git, shas, *_EACH_PARENT, "--no-renames")


def gains_and_losses(git: Git, shas: Sequence[str]) -> Changes:
    return _diff_tree(git, shas, *_EACH_PARENT, "--no-renames", "--diff-filter=AD")


def with_renames(git: Git, commits: Sequence[Commit], *, exact: bool = False) -> Changes:
    """Folders are listed too, except in merges. Exact renames need no file's content."""
    detect = ("-M100%" if exact else "-M", "-l5000")
    merges = [commit.sha for commit in commits if len(commit.parents) > 1]
    others = [commit.sha for commit in commits if len(commit.parents) <= 1]
    return _diff_tree(git, others, "-t", *detect) | _diff_tree(git, merges, *_EACH_PARENT, *detect)


def covered_paths(git: Git, commits: Sequence[Commit]) -> dict[str, list[str]]:
    """What each commit changed. A merge that resolved nothing itself covers what it brought in."""
    found = changes(git, [commit.sha for commit in commits])
    clean_merges = (c for c in commits if len(c.parents) > 1 and not found.get(c.sha))
    found |= _diff_tree(git, [f"{c.sha} {c.parents[0]}" for c in clean_merges], "--no-renames")
    return {sha: [change.path for change in listed] for sha, listed in found.items()}


def _diff_tree(git: Git, requests: Sequence[str], *options: str) -> Changes:
    if not requests:
        return {}
    found: Changes = {}
    sha = ""
    fields = iter(git.run(*_DIFF_TREE, *options, stdin=lines(requests)).split(b"\0")[:-1])
    for field in fields:
        if not field.startswith(b":"):
            sha = field.decode()
            continue
        # One colon a parent; then a mode and an id for each parent and the result; then status.
        parents = field.count(b":")
        *columns, status = field[parents:].split(b" ")
        count = parents + 1 if parents > 1 or status.startswith(b"R") else 1
        *earlier, path = (decode_path(next(fields)) for _ in range(count))
        change = Change(
            status=status.decode().rstrip("0123456789"),
            path=path,
            sources=[name for name in dict.fromkeys(earlier) if name != path],
            is_folder=_FOLDER_MODE in (columns[0], columns[parents]),
            before=columns[parents + 1].decode(),
            after=columns[-1].decode(),
        )
        found.setdefault(sha, []).append(change)
    return found
