"""Which files and folders some commits hold."""

import os
from collections.abc import Collection, Sequence

from lorepipe.decoding import decode_path
from lorepipe.git.process import Git

_LS_TREE = ("ls-tree", "-z", "-t", "--name-only", "--full-tree")
_MOST_NAMED = 200  # Git tries each name on each entry, so for more a whole listing is quicker.
_LONGEST_NAMED = 500
_MOST_QUESTIONS = 8  # A hook asks fewer. Whoever asks more is better served by a whole listing.


class Listing:
    """Git is asked about a name once, and reads trees alone, which a blobless clone has."""

    def __init__(self, git: Git, commits: Sequence[str]) -> None:
        self._git = git
        self._commits = commits
        self._held = {""}
        self._asked = {""}
        self._questions = 0
        self._is_whole = False

    def holding(self, paths: Collection[str]) -> set[str]:
        """Those of `paths` that any of the commits holds."""
        if not self._is_whole and (fresh := set(paths) - self._asked):
            self._questions += 1
            is_few = len(fresh) <= _MOST_NAMED and self._questions <= _MOST_QUESTIONS
            by_name = is_few and all(map(_can_be_named, fresh))
            names = [os.fsdecode(path.encode()) for path in fresh] if by_name else []
            for commit in self._commits:
                found = self._git.run(*_LS_TREE, *([] if names else ["-r"]), commit, "--", *names)
                self._held.update(decode_path(found).split("\0"))
            self._asked |= fresh
            self._is_whole = not names
        return self._held.intersection(paths)


def _can_be_named(path: str) -> bool:
    """Whether git reads this argument as the very name."""
    is_plain = path.isprintable() and "\\" not in path
    return is_plain and len(path) <= _LONGEST_NAMED and {"", ".", ".."}.isdisjoint(path.split("/"))
