"""Asking git about the work tree and the index: status, ignore rules and attributes."""

import os

from lorepipe.errors import LorepipeError
from lorepipe.git.changes import list_between
from lorepipe.git.repository import Git, Repository
from lorepipe.git.revisions import read_reflog
from lorepipe.text import decode_path

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
_STASHES_READ = 20


def list_uncommitted(git: Git, *, submodules: bool = True) -> list[str]:
    """List the files that differ from HEAD, and the untracked ones that are not ignored.

    With `submodules`, one that is at another commit is listed too.
    """
    rows = git.run(*_STATUS, f"--ignore-submodules={'dirty' if submodules else 'all'}")
    return [decode_path(row[len("XY ") :].removesuffix(b"/")) for row in rows.split(b"\0")[:-1]]


def list_stashed(git: Git) -> set[str]:
    """Return the files that the latest stashes change."""
    stashes = (sha for sha, _ in read_reflog(git, "refs/stash", limit=_STASHES_READ))
    return {change.path for sha in stashes for change in list_between(git, f"{sha}^", sha)}


def list_tracked(git: Git, *paths: str) -> list[str]:
    """List the files in the index at or under `paths`, or all of them."""
    return decode_path(git.run("ls-files", "-z", "--", *paths)).split("\0")[:-1]


def is_tracked_in_any_case(git: Git, path: str) -> bool:
    """Whether the index holds this path in any letter case, which some disks ignore."""
    return bool(git.run("--no-literal-pathspecs", "ls-files", "--", f":(icase,literal){path}"))


def find_ignore_pattern(git: Git, path: str) -> str:
    """Return the pattern that decides whether a path is ignored, or "". With `!`, it is not."""
    question = ("--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
    answer = git.run(*question, stdin=os.fsencode(path), ok=(0, 1))
    return os.fsdecode(answer.split(b"\0")[2]) if answer else ""


def read_attribute(git: Git, name: str, path: str) -> str:
    """Return a path's value for an attribute, or `set`, `unset` or `unspecified`."""
    return git.text("check-attr", name, "--", path).rpartition(": ")[2]


def list_work_trees(git: Git) -> list[str]:
    """List the real paths of the clone's work trees, including any that were deleted or moved."""
    rows = os.fsdecode(git.run("worktree", "list", "--porcelain")).split("\n")
    return [os.path.realpath(row.partition(" ")[2]) for row in rows if row.startswith("worktree ")]


def find_hooks_folder(git: Git) -> str:
    """Return the absolute path of the folder in which git looks for hooks."""
    named = os.fsdecode(git.run("rev-parse", "--git-path", "hooks")).removesuffix("\n")
    return os.path.join(git.directory, named)


def write_staged_tree(repo: Repository) -> str:
    """Write the index as a tree and return its id.

    Git works on a copy, since the lock of the real index belongs to the user's own commands.
    """
    import shutil
    import tempfile

    index = repo.environment.get("GIT_INDEX_FILE") or os.path.join(repo.git_dir, "index")
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        copy = os.path.join(scratch, "index")
        if os.path.exists(index):
            shutil.copyfile(index, copy)
        git = Git(repo.directory, repo.environment | {"GIT_INDEX_FILE": copy})
        if git.run("ls-files", "--unmerged"):
            raise LorepipeError("the index has unmerged files; resolve them, then capture")
        return git.text("write-tree")


def create_repository(git: Git) -> None:
    """Make an empty repository with no hooks."""
    git.run("init", "--quiet", "--template=")


def commit_everything(git: Git, message: str) -> None:
    """Stage the whole work tree and commit it."""
    git.run("add", "--all")
    git.run("commit", "--quiet", "--file=-", stdin=message.encode())
