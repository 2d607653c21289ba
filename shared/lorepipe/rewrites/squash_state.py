"""Knowing that a commit concludes `git merge --squash`, and of which commits.

Git lists them in SQUASH_MSG, which it deletes before post-commit runs, and also at a stash or a
reset. So post-merge and prepare-commit-msg copy the list.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from lorepipe.files import State, read_if_present, write_whole
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import list_commits, read_reflog

HEADING = "Squashed commit of the following:"
_VERSION = 1
_OBJECTS_READ = 200


class SquashState(msgspec.Struct):
    """Our copy of git's list of squashed commits."""

    version: int
    head: str | None
    """HEAD before the commit."""
    commits: list[str]
    """Oldest first."""
    is_shelved: bool = False
    """Git has dropped its list, so only a commit's changes can tell whether it is the squash."""


def list_staged(repo: Repository) -> list[str]:
    """Return the commits whose changes are staged as a squash, oldest first."""
    listing = repo.read_state("SQUASH_MSG")
    # A rebase keeps the message of its own squashes in the same file.
    if not listing.startswith(HEADING):
        return []
    return re.findall(r"\ncommit ([0-9a-f]{40,64})\b", listing)[::-1]


def remember(repo: Repository) -> None:
    """Copy git's list, or note that git has dropped the one that was copied."""
    if commits := list_staged(repo):
        _save(repo, SquashState(_VERSION, repo.head, commits))
    elif (squash := _load(repo)) is not None:
        _save(repo, SquashState(_VERSION, repo.head, squash.commits, is_shelved=True))


def find_concluded(repo: Repository) -> tuple[list[str], list[str]]:
    """Return the commits that the new HEAD squashes, and those whose changes still wait."""
    squash = _load(repo)
    if squash is None or squash.head == repo.head:
        return [], []
    if not squash.is_shelved:
        return squash.commits, []
    return _divide(repo, squash.commits)


def settle(repo: Repository, waiting: list[str]) -> None:
    """Forget all commits but `waiting`. Until then, the list lets a later hook finish the work."""
    if waiting:
        _save(repo, SquashState(_VERSION, repo.head, waiting, is_shelved=True))
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(State.SQUASH.under(repo.git_dir))


def _save(repo: Repository, squash: SquashState) -> None:
    write_whole(State.SQUASH.under(repo.git_dir), msgspec.json.encode(squash))


def _load(repo: Repository) -> SquashState | None:
    if (content := read_if_present(State.SQUASH.under(repo.git_dir))) is None:
        return None
    try:
        squash = msgspec.json.decode(content, type=SquashState)
    except msgspec.DecodeError:
        settle(repo, [])  # Or every later commit would report it.
        raise
    return squash if squash.version == _VERSION else None


def _divide(repo: Repository, commits: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split commits into those whose changes HEAD took, and those whose changes still wait."""
    from lorepipe.rewrites.same_work import WorkComparison, find_unfinished_paths

    assert repo.head
    unmerged = set(list_commits(repo, commits, [repo.head], ignore_missing=True))
    olds = [sha for sha in commits if sha in unmerged]
    if not olds:
        return [], []
    work = WorkComparison(repo, repo.head, olds)
    # A pick of one of them carries its own records.
    is_plain = any(
        move.action.startswith(("commit:", "commit (amend):"))
        for move in read_reflog(repo, limit=1)
    )
    taken = work.select_taken(olds, olds[-1]) if is_plain else []
    rest = [sha for sha in olds if sha not in taken]
    unfinished = find_unfinished_paths(repo) if rest else set()
    waiting = [sha for sha in rest if not unfinished.isdisjoint(work.paths(sha))]
    # Work that the branch itself undid leaves no change, but is part of the squash all the same.
    is_whole = is_plain and not waiting and not work.left_out_any_of(olds)
    # Resolving a conflict may have rewritten every line.
    return (olds if is_whole and (taken or _was_stashed(repo)) else taken), waiting


def _was_stashed(repo: Repository) -> bool:
    """Whether the one reset before HEAD's commit was a stash's, and so threw nothing away.

    The reflog words the two alike, but a popped stash is still among the newest objects.
    """
    from lorepipe.git.objects import list_newest_loose, read_blobs

    moves = read_reflog(repo, limit=3)
    if [move.action.startswith("reset:") for move in moves] != [False, True, False]:
        return False
    header = f"\nparent {moves[1].sha}\nparent ".encode()
    newest = read_blobs(repo, list_newest_loose(repo, _OBJECTS_READ)).values()
    return any(content.startswith(b"tree ") and header in content for content in newest)
