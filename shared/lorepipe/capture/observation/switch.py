"""Whether a clone is observed, answered without starting git: every host event asks.

The switch is a file under the git directory, so no commit, include or global setting can set it.
"""

import os
from contextlib import suppress

from msgspec import Struct

from lorepipe.storage import PRIVATE, read_if_present, write_whole


class Tree(Struct, frozen=True):
    """A work tree of an observed clone."""

    root: str
    git_dir: str
    common_dir: str


def is_on(common_dir: str) -> bool:
    """In a shared checkout, one user's yes is not another's."""
    try:
        owner = os.stat(_switch(common_dir)).st_uid
    except OSError:
        return False
    return not hasattr(os, "getuid") or owner == os.getuid()


def turn_on(common_dir: str) -> None:
    write_whole(_switch(common_dir), b'{"version":1}\n', mode=PRIVATE)


def turn_off(common_dir: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_switch(common_dir))


def observed_tree(path: str) -> Tree | None:
    """The work tree that holds `path`, a real path, if its clone is observed."""
    while not os.path.lexists(git_dir := os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return None
    if os.path.isfile(git_dir):
        git_dir = _follow(git_dir, b"gitdir:") or git_dir
    common_dir = _follow(os.path.join(git_dir, "commondir")) or git_dir
    return Tree(path, git_dir, common_dir) if is_on(common_dir) else None


def git_dirs(common_dir: str) -> list[str]:
    """Those of all the clone's work trees."""
    linked = os.path.join(common_dir, "worktrees")
    names = sorted(os.listdir(linked)) if os.path.isdir(linked) else []
    return [common_dir, *(os.path.join(linked, name) for name in names)]


def _follow(pointer: str, prefix: bytes = b"") -> str | None:
    target = os.fsdecode((read_if_present(pointer) or b"").removeprefix(prefix).strip())
    return os.path.realpath(os.path.join(os.path.dirname(pointer), target)) if target else None


def _switch(common_dir: str) -> str:
    return os.path.join(common_dir, "lorepipe", "observing")
