"""The branch that the work is on, the files that it has changed, and their records."""

import os
from contextlib import closing

from msgspec import Struct

from lorepipe.decoding import decode_path
from lorepipe.errors import LorepipeError
from lorepipe.git.ranges import find_trunk
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.journal.book import FILE_NAME
from lorepipe.wire import Gap, Record

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
_STATUS_COLUMNS = len("XY ")
_MOST_LOOKED_UP = 2000


class Branch(Struct):
    name: str | None = None
    """None outside a work tree, and `HEAD` where that is detached."""
    commit: str | None = None
    files: list[str] = []
    """The uncommitted ones, then those of its commits since trunk."""
    records: list[Record] = []
    gaps: list[Gap] = []


def read_branch(directory: str, journal_path: str, index_seconds: float | None) -> Branch:
    """What git cannot tell is a gap: the journal's part of a handoff is still worth having."""
    branch = Branch()
    try:
        if (repo := Repository.find(directory)) and repo.root:
            _survey(branch, repo, os.path.relpath(os.path.realpath(journal_path), repo.root))
            _recall(branch, repo, index_seconds)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"the branch could not be read: {error}"))
    return branch


def _survey(branch: Branch, repo: Repository, journal_name: str) -> None:
    ref = repo.text("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    branch.name, branch.commit = ref.removeprefix("refs/heads/") or "HEAD", repo.head
    status = repo.run(*_STATUS, "--ignore-submodules=dirty").split(b"\0")[:-1]
    names = [entry[_STATUS_COLUMNS:].removesuffix(b"/") for entry in status]
    try:
        names += _committed(repo)
    except LorepipeError as error:
        branch.gaps.append(Gap("unknown-changes", f"only uncommitted files are listed: {error}"))
    aside = os.fsencode(journal_name.replace(os.sep, "/"))
    files = [decode_path(name) for name in dict.fromkeys(names) if name != aside]
    branch.files = [name for name in files if name.rpartition("/")[2] != FILE_NAME]


def _committed(repo: Repository) -> list[bytes]:
    if not (repo.head and (trunk := find_trunk(repo))):
        return []
    if base := repo.text("merge-base", repo.commit(trunk), repo.head, ok=(0, 1)):
        listing = repo.run("diff-tree", "-r", "--name-only", "--no-renames", "-z", base, repo.head)
        return listing.split(b"\0")[:-1]
    if repo.is_shallow:
        raise LorepipeError(f"this clone ends before it meets {trunk}; run git fetch --unshallow")
    return []


def _recall(branch: Branch, repo: Repository, index_seconds: float | None) -> None:
    if not branch.files:
        return
    with closing(Memory.open(repo, budget=index_seconds)) as memory:
        found = memory.for_paths(branch.files[:_MOST_LOOKED_UP])
        branch.gaps += memory.gaps
    branch.records = [r for r in found if r.lifecycle == "active" and "orphaned" not in r.flags]
    if len(branch.files) > _MOST_LOOKED_UP:
        detail = (
            f"records were looked up for the first {_MOST_LOOKED_UP:,} changed files only;"
            " run commitlore context PATH for the others"
        )
        branch.gaps.append(Gap("too-many-files", detail))
