"""Which paths commits changed, as `git diff-tree` reports them.

File names as git quotes them: in the manner of C, when they hold unusual bytes.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from lorepipe.git.commits import Commit, lines
from lorepipe.git.repository import Git
from lorepipe.text import decode_path

if TYPE_CHECKING:
    from lorepipe.git.repository import Background


_LETTERS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")


def unquote(name: bytes) -> bytes:
    if len(name) > 1 and name.startswith(b'"') and name.endswith(b'"'):
        return re.sub(rb"\\([0-3][0-7][0-7]|.)", _unescape, name[1:-1])
    return name


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8)]) if len(code) == 3 else code.translate(_LETTERS)


_DIFF_TREE = ("diff-tree", "--stdin", "-r", "--root", "--ignore-submodules=none")
_EACH_PARENT = ("-c", "--combined-all-paths")
_PLAIN = (*_EACH_PARENT, "--no-renames")
_FOLDER_MODE = "040000"


class Change(Struct, gc=False):
    status: str
    """Git's letter, or for a merge one letter a parent."""
    path: str
    sources: list[str]
    """Its other names in the parents."""
    is_folder: bool = False
    before: str = ""
    after: str = ""
    """The object's id: all zeros where there is none, and empty in a listing without ids."""


class Changes:
    """A listing by commit. Most of a long one is never looked at, so it is parsed on demand."""

    def __init__(self, listing: bytes = b"") -> None:
        _, *parts = re.split(rb"\n([0-9a-f]++)(?=\n)", b"\n" + listing)
        self._rows = dict(zip(map(bytes.decode, parts[0::2]), parts[1::2], strict=True))

    def of(self, sha: str) -> list[Change]:
        return [_parse(row) for row in self._rows.get(sha, b"").split(b"\n") if row]

    def adding_or_removing(self) -> list[str]:
        return [sha for sha, rows in self._rows.items() if b"A\t" in rows or b"D\t" in rows]


def changes(git: Git, shas: Sequence[str]) -> Changes:
    """For a merge, the paths that differ from every parent. A rename is a loss and a gain."""
    return Changes(_diff_tree(git, shas, *_PLAIN))


def start_changes(git: Git, shas: Sequence[str]) -> "Background":
    """As `changes`, without waiting and without ids. Its output is what `Changes` takes."""
    from lorepipe.git.repository import Background

    return Background(git, [*_DIFF_TREE, "--name-status", *_PLAIN], _newest_first(shas))


def with_renames(git: Git, commits: Sequence[Commit], *, exact: bool = False) -> Changes:
    """Folders are listed too, except in merges. Exact renames need no file's content."""
    detect = ("-M100%" if exact else "-M", "-l5000")
    merges = [commit.sha for commit in commits if len(commit.parents) > 1]
    others = [commit.sha for commit in commits if len(commit.parents) <= 1]
    return Changes(
        _diff_tree(git, others, "-t", *detect) + _diff_tree(git, merges, *_EACH_PARENT, *detect)
    )


def renames_between(git: Git, old: str, new: str, *, exact: bool = False) -> list[Change]:
    """As `with_renames`, for the whole way from one commit to another."""
    detect = ("-M100%" if exact else "-M", "-l5000")
    return Changes(_diff_tree(git, [f"{new} {old}"], "-t", *detect)).of(new)


def covered_paths(
    git: Git, commits: Sequence[Commit], known: Changes | None = None
) -> dict[str, list[str]]:
    """What each commit changed. A merge that resolved nothing itself covers what it brought in."""
    known = known or changes(git, [commit.sha for commit in commits])
    own = {commit.sha: known.of(commit.sha) for commit in commits}
    clean = [f"{c.sha} {c.parents[0]}" for c in commits if len(c.parents) > 1 and not own[c.sha]]
    brought = Changes(_diff_tree(git, clean, "--no-renames"))
    return {sha: [change.path for change in own[sha] or brought.of(sha)] for sha in own}


def _diff_tree(git: Git, requests: Sequence[str], *options: str) -> bytes:
    command = (*_DIFF_TREE, "--raw", *options)
    return git.run(*command, stdin=_newest_first(requests)) if requests else b""


def _newest_first(requests: Sequence[str]) -> bytes:
    """Requests come oldest first, but git finds more trees in its cache going the other way."""
    return lines(reversed(requests))


def _parse(row: bytes) -> Change:
    """One colon a parent; a mode, then an id, for each parent and the result; status; names.

    A listing without ids starts at the status.
    """
    facts, *names = row.split(b"\t")
    path = _name(names.pop())
    sources = [old for old in dict.fromkeys(map(_name, names)) if old != path] if names else []
    if not (parents := facts.count(b":")):
        return Change(facts.decode(), path, sources)
    *columns, status = facts[parents:].decode().split(" ")
    return Change(
        status=status.rstrip("0123456789"),
        path=path,
        sources=sources,
        is_folder=_FOLDER_MODE in (columns[0], columns[parents]),
        before=columns[parents + 1],
        after=columns[-1],
    )


def _name(quoted: bytes) -> str:
    return decode_path(unquote(quoted))
