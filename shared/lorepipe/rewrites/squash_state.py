"""Knowing that a commit concludes `git merge --squash`, and of which commits.

Git lists them in SQUASH_MSG, which it deletes before post-commit runs, and also at a stash or a
reset. So post-merge and prepare-commit-msg copy the list.

A `git merge --squash` that was stashed or unstaged before its commit.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from lorepipe.files import read_if_present, write_whole
from lorepipe.git.commits import existing_commits
from lorepipe.git.repository import Repository
from lorepipe.rewrites.same_work import Remains, uncommitted_paths

STATE = "lorepipe/squash"
HEADING = "Squashed commit of the following:"
_VERSION = 1
_LAST_MOVES = ("log", "--walk-reflogs", "--max-count=2", "--format=%H %gs", "HEAD", "--")


class Squash(msgspec.Struct):
    version: int
    head: str | None
    """HEAD before the commit."""
    commits: list[str]
    """Oldest first."""
    is_shelved: bool = False
    """Git has dropped its list, so only a commit's changes can tell whether it is the squash."""


def under_way(repo: Repository) -> list[str]:
    """The commits whose changes are staged as a squash, oldest first."""
    listing = read_if_present(os.path.join(repo.git_dir, "SQUASH_MSG")) or b""
    # A rebase keeps the message of its own squashes in the same file.
    if not listing.startswith(HEADING.encode()):
        return []
    return [name.decode() for name in re.findall(rb"\ncommit ([0-9a-f]{40,64})\b", listing)][::-1]


def remember(repo: Repository) -> None:
    if commits := under_way(repo):
        _save(repo, Squash(_VERSION, repo.head, commits))
    elif (squash := _load(repo)) is not None:
        _save(repo, Squash(_VERSION, repo.head, squash.commits, is_shelved=True))


def is_overdue(repo: Repository) -> bool:
    """Whether HEAD concluded a squash, and a kill or a full disk stopped its post-commit."""
    squash = _load(repo)
    if squash is None or repo.head == squash.head:
        return False
    moves = [line.split(" ", 1) for line in repo.text(*_LAST_MOVES, ok=(0, 128)).splitlines()]
    before = moves[1][0] if len(moves) > 1 else None
    return bool(moves) and moves[0][-1].startswith("commit") and before == squash.head


def concluded(repo: Repository) -> tuple[list[str], list[str]]:
    """The commits that the new HEAD squashes, and those whose changes still wait."""
    squash = _load(repo)
    if squash is None or squash.head == repo.head:
        return [], []
    if not squash.is_shelved:
        return squash.commits, []

    return divide(repo, squash.commits)


def settle(repo: Repository, waiting: list[str]) -> None:
    """Forget all but `waiting`. Until then, the list is what lets a later hook finish the work."""
    if waiting:
        _save(repo, Squash(_VERSION, repo.head, waiting, is_shelved=True))
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(os.path.join(repo.git_dir, STATE))


def _save(repo: Repository, squash: Squash) -> None:
    write_whole(os.path.join(repo.git_dir, STATE), msgspec.json.encode(squash))


def _load(repo: Repository) -> Squash | None:
    if (content := read_if_present(os.path.join(repo.git_dir, STATE))) is None:
        return None
    try:
        squash = msgspec.json.decode(content, type=Squash)
    except msgspec.DecodeError:
        settle(repo, [])  # Or every later commit would report it.
        raise
    return squash if squash.version == _VERSION else None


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
