"""Knowing that a commit concludes `git merge --squash`, and of which commits.

Git lists them in SQUASH_MSG, which it deletes before post-commit runs. So prepare-commit-msg
copies the list, and drops the copy whenever git has dropped its own.
"""

import os
import re
from contextlib import suppress

import msgspec

from lorepipe.git.repository import Repository
from lorepipe.storage import read_if_present, write_whole

STATE = "lorepipe/squash"
HEADING = "Squashed commit of the following:"
_VERSION = 1


class Squash(msgspec.Struct):
    version: int
    head: str | None
    """HEAD before the commit."""
    commits: list[str]
    """Oldest first."""


def under_way(repo: Repository) -> list[str]:
    """The commits whose changes are staged as a squash, oldest first."""
    listing = read_if_present(os.path.join(repo.git_dir, "SQUASH_MSG")) or b""
    # A rebase keeps the message of its own squashes in the same file.
    if not listing.startswith(HEADING.encode()):
        return []
    return [name.decode() for name in re.findall(rb"\ncommit ([0-9a-f]{40,64})\b", listing)][::-1]


def remember(repo: Repository) -> None:
    path = os.path.join(repo.git_dir, STATE)
    if commits := under_way(repo):
        write_whole(path, msgspec.json.encode(Squash(_VERSION, repo.head, commits)))
    else:
        _forget(path)


def concluded(repo: Repository) -> list[str]:
    """The commits that the new HEAD squashes. They are given once."""
    path = os.path.join(repo.git_dir, STATE)
    if (content := read_if_present(path)) is None:
        return []
    _forget(path)
    squash = msgspec.json.decode(content, type=Squash)
    return squash.commits if squash.version == _VERSION and squash.head != repo.head else []


def _forget(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
