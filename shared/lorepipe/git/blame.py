"""Which commit last changed each line of a file, as `git blame` sees it."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from lorepipe.files import read_if_present
from lorepipe.git.changes import unquote
from lorepipe.git.objects import as_argument, read_file
from lorepipe.git.repository import Git, Repository
from lorepipe.text import decode_file, decode_path

_IGNORE_FILE = ".git-blame-ignore-revs"
# Git dies if a configured list of revisions is missing, so callers apply the list themselves.
_BLAME = ("blame", "--incremental", "-w", "--no-ignore-revs-file", "--no-textconv")
_ENTRY = rb"(?ms)^([0-9a-f]{40,64}) (\d+) (\d+) (\d+)$(.*?)^filename ([^\n]*)"
_MOST_RANGES = 500  # Beyond that, the command line grows too long.


class FileAt(NamedTuple):
    """A file in one commit."""

    commit: str
    path: str


class Blamed(NamedTuple):
    """Where a line was last changed, other than in its white space."""

    file: FileAt
    line: int
    previous: FileAt | None
    """The same file in the commit's parent, if it was there."""


def blame_lines(git: Git, file: FileAt, numbers: Iterable[int]) -> dict[int, Blamed]:
    """Blame these lines of a file, counted from 1. Renames of the whole file are followed."""
    ranges = [f"-L{first},{last}" for first, last in _join_runs(sorted(numbers))]
    options = ranges if len(ranges) <= _MOST_RANGES else []
    listing = git.run(*_BLAME, *options, file.commit, "--", as_argument(file.path))
    blamed = {}
    for sha, then, now, count, facts, name in re.findall(_ENTRY, listing):
        found = re.search(rb"(?m)^previous (\w+) (.*)", facts)
        previous = FileAt(found[1].decode(), decode_path(unquote(found[2]))) if found else None
        origin = FileAt(sha.decode(), decode_path(unquote(name)))
        for offset in range(int(count)):
            blamed[int(now) + offset] = Blamed(origin, int(then) + offset, previous)
    return blamed


def read_ignored_revisions(repo: Repository, tip: str) -> list[str]:
    """Return the commit ids, perhaps abbreviated, that the project tells blame to skip."""
    names = [_IGNORE_FILE, *filter(None, repo.config.all("blame.ignorerevsfile"))]
    paths = (os.path.join(repo.directory, os.path.expanduser(name)) for name in names)
    texts = [read_if_present(path) if os.path.isfile(path) else None for path in paths]
    if texts[0] is None:
        texts[0] = repo.if_held(lambda: read_file(repo, tip, _IGNORE_FILE))
    listed = "\n".join(decode_file(text or b"") for text in texts).lower()
    return sorted(set(re.findall(r"(?m)^[ \t]*([0-9a-f]{7,64})\b", listed)))


def _join_runs(numbers: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] + 1 >= number:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs
