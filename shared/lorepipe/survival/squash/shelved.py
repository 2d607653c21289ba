"""A `git merge --squash` that was stashed or unstaged before its commit."""

from collections.abc import Sequence

from lorepipe.git.commits import existing_commits
from lorepipe.git.repository import Repository
from lorepipe.survival.rewrites.remains import Remains, uncommitted_paths

_LAST_ACTION = ("log", "--walk-reflogs", "--max-count=1", "--format=%gs", "HEAD", "--")


def divide(repo: Repository, commits: Sequence[str]) -> tuple[list[str], list[str]]:
    """The commits whose changes HEAD took, and those whose changes still wait."""
    assert repo.head
    present = list(existing_commits(repo, commits).values())
    unmerged = set(repo.text("rev-list", *present, f"^{repo.head}", "--").split())
    olds = [sha for sha in commits if sha in unmerged]
    if not olds:
        return [], []
    remains = Remains(repo, repo.head, olds)
    # A pick of one of them carries its own records.
    is_plain = repo.text(*_LAST_ACTION, ok=(0, 128)).startswith(("commit:", "commit (amend):"))
    taken = remains.taken(olds, olds[-1]) if is_plain else []
    rest = [sha for sha in olds if sha not in taken]
    unfinished = uncommitted_paths(repo) if rest else set()
    waiting = [sha for sha in rest if not unfinished.isdisjoint(remains.paths(sha))]
    # Work that the branch itself undid leaves no change, but is part of the squash all the same.
    is_whole = bool(taken) and not waiting and not remains.left_out_any_of(olds)
    return (olds if is_whole else taken), waiting
