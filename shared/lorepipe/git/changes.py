"""Which paths changed between trees: the one reader of `git diff-tree`'s listings."""

import re
from collections.abc import Sequence

from msgspec import Struct

from lorepipe.git.commits import Commit
from lorepipe.git.objects import head_or_empty_tree
from lorepipe.git.repository import Background, Git, Repository, encode_lines
from lorepipe.text import decode_path

RENAME_LIMIT = 5000
"""Git looks for edited renames only if deleted times added files is at most this, squared."""

_LETTERS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")


_DIFF_TREE = ("diff-tree", "--stdin", "-r", "--root", "--ignore-submodules=none")
# Filling git's default of 96 MiB costs a short run more in page faults than its hits save.
_SMALL_CACHE = ("-c", "core.deltaBaseCacheLimit=24m")
_EACH_PARENT = ("-c", "--combined-all-paths")
_PLAIN = (*_EACH_PARENT, "--no-renames")
_RAW = ("--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
_FOLDER_MODE, _SUBMODULE_MODE = "040000", "160000"


class TreeChange(Struct, gc=False):
    """What a commit did to one path."""

    status: str
    """Git's letter, or for a merge one letter a parent."""
    path: str
    sources: list[str]
    """Its other names in the parents."""
    is_folder: bool = False
    before: str = ""
    after: str = ""
    """The object's id: all zeros where there is none, and empty in a listing without ids."""
    mode: str = ""
    """The file's mode afterwards, such as `100644`."""
    is_submodule: bool = False


class Changes:
    """The changes of some commits. Most of a long listing is never read, so it is parsed lazily."""

    def __init__(self, listing: bytes = b"") -> None:
        _, *parts = re.split(rb"\n([0-9a-f]++)(?=\n)", b"\n" + listing)
        self._rows = dict(zip(map(bytes.decode, parts[0::2]), parts[1::2], strict=True))

    def of(self, sha: str, matching: re.Pattern[bytes] | None = None) -> list[TreeChange]:
        """List a commit's changes, or only those in whose row of the listing a pattern is found."""
        rows = self._rows.get(sha, b"").split(b"\n")
        return [_parse(row) for row in filter(matching and matching.search, rows) if row]

    def adding_or_removing(self) -> list[str]:
        """Return the commits that add or delete a file."""
        return [sha for sha, rows in self._rows.items() if b"A\t" in rows or b"D\t" in rows]


def list_changes(git: Git, shas: Sequence[str]) -> Changes:
    """List what each commit changed; for a merge, the paths that differ from every parent.

    A rename is listed as a deletion and an addition.
    """
    return Changes(_diff_tree(git, shas, *_PLAIN))


def list_changes_from_first_parent(git: Git, commits: Sequence[tuple[str, str | None]]) -> Changes:
    """List how each commit differs from the parent paired with it. No renames are detected."""
    requests = [f"{sha} {parent}" if parent else sha for sha, parent in commits]
    return Changes(_diff_tree(git, requests, "--no-renames"))


def start_changes(git: Git, shas: Sequence[str]) -> Background:
    """Start listing `changes`, without object ids. Give the output to `Changes`."""

    return Background(
        git, [*_SMALL_CACHE, *_DIFF_TREE, "--name-status", *_PLAIN], _newest_first(shas)
    )


def list_with_renames(git: Git, commits: Sequence[Commit], *, exact: bool = False) -> Changes:
    """List what each commit changed, with renames, and with folders except in merges.

    `exact` finds only unchanged files, and so needs no file's content.
    """
    detect = ("-M100%" if exact else "-M", f"-l{RENAME_LIMIT}")
    merges = [commit.sha for commit in commits if len(commit.parents) > 1]
    others = [commit.sha for commit in commits if len(commit.parents) <= 1]
    return Changes(
        _diff_tree(git, others, "-t", *detect) + _diff_tree(git, merges, *_EACH_PARENT, *detect)
    )


def list_renames_between(git: Git, old: str, new: str, *, exact: bool = False) -> list[TreeChange]:
    """List the changes from one commit to another, with renames and folders."""
    detect = ("-M100%" if exact else "-M", f"-l{RENAME_LIMIT}")
    return Changes(_diff_tree(git, [f"{new} {old}"], "-t", *detect)).of(new)


def list_covered_paths(
    git: Git, commits: Sequence[Commit], known: Changes | None = None
) -> dict[str, list[str]]:
    """Return each commit's paths. A clean merge covers the paths that it brought in."""
    known = known or list_changes(git, [commit.sha for commit in commits])
    own = {commit.sha: known.of(commit.sha) for commit in commits}
    clean = [f"{c.sha} {c.parents[0]}" for c in commits if len(c.parents) > 1 and not own[c.sha]]
    brought = Changes(_diff_tree(git, clean, "--no-renames"))
    return {sha: [change.path for change in own[sha] or brought.of(sha)] for sha in own}


def list_between(git: Git, old: str, new: str) -> list[TreeChange]:
    """List the files that differ between two commits or trees. No renames are detected."""
    return _parse_all(git.run("diff-tree", "-r", *_RAW, old, new, "--"))


def list_committed(git: Git, commit: str) -> list[TreeChange]:
    """List the files in which a commit differs from its first parent."""
    sha, *parents = git.text("rev-list", "--no-walk", "--parents", commit, "--").split()
    return list_changes_from_first_parent(git, [(sha, parents[0] if parents else None)]).of(sha)


def list_staged(repo: Repository) -> list[TreeChange]:
    """List the staged files. In a hook, these are what the commit will hold."""
    cached = ("diff-index", "--cached", "--ita-invisible-in-index")
    return _parse_all(repo.run(*cached, *_RAW, head_or_empty_tree(repo), "--"))


def unquote(name: bytes) -> bytes:
    """Undo the C-style quoting that git gives a name with unusual bytes."""
    if len(name) > 1 and name.startswith(b'"') and name.endswith(b'"'):
        return re.sub(rb"\\([0-3][0-7][0-7]|.)", _unescape, name[1:-1])
    return name


def _diff_tree(git: Git, requests: Sequence[str], *options: str) -> bytes:
    command = (*_DIFF_TREE, "--raw", *options)
    return git.run(*command, stdin=_newest_first(requests)) if requests else b""


def _newest_first(requests: Sequence[str]) -> bytes:
    """Encode requests in reverse, since git then finds more of the trees in its cache."""
    return encode_lines(reversed(requests))


def _parse_all(rows: bytes) -> list[TreeChange]:
    return [_parse(row) for row in rows.split(b"\n") if row]


def _parse(row: bytes) -> TreeChange:
    """Parse one row: a colon a parent, the modes, the ids, the status and the names.

    A row without ids starts at the status.
    """
    facts, *names = row.split(b"\t")
    path = _name(names.pop())
    sources = [old for old in dict.fromkeys(map(_name, names)) if old != path] if names else []
    if not (parents := facts.count(b":")):
        return TreeChange(facts.decode(), path, sources)
    *columns, status = facts[parents:].decode().split(" ")
    return TreeChange(
        status=status.rstrip("0123456789"),
        path=path,
        sources=sources,
        is_folder=_FOLDER_MODE in (columns[0], columns[parents]),
        before=columns[parents + 1],
        after=columns[-1],
        mode=columns[parents],
        is_submodule=_SUBMODULE_MODE in (columns[0], columns[parents]),
    )


def _name(quoted: bytes) -> str:
    return decode_path(unquote(quoted))


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8)]) if len(code) == 3 else code.translate(_LETTERS)
