"""Keeping local settings, which name a path of this machine, out of commits."""

import os

from lorepipe.git.repository import Repository
from lorepipe.setup.plan import Edit
from lorepipe.setup.sections import Section
from lorepipe.setup.shared_file import SharedFile


def stays_local(repo: Repository, name: str) -> bool:
    """Whether git ignores the file, or would once it is excluded."""
    path = os.path.join(repo.directory, name)
    if os.path.realpath(path) != os.path.normpath(path):
        return False
    # A tracked folder is a submodule, in which our exclusion counts for nothing.
    folder = os.path.dirname(name)
    if {name, folder} & set(repo.text("ls-files", "-z", "--", folder).split("\0")):
        return False
    return not _pattern(repo, name).startswith("!")


def exclude(repo: Repository, name: str) -> list[Edit]:
    if _pattern(repo, name):
        return []
    detail = f"keep {name} out of commits"
    return [_file(repo, name).change(lambda old: _section(name).put(old, f"/{name}"), detail)]


def include(repo: Repository, name: str) -> list[Edit]:
    """Nothing while another work tree, which shares the exclusions, has such a file."""
    listing = repo.text("worktree", "list", "--porcelain").splitlines()
    roots = {line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")}
    others = (root for root in map(os.path.realpath, roots) if root != repo.directory)
    if any(os.path.exists(os.path.join(root, name)) for root in others):
        return []
    return [_file(repo, name).restore(f"stop excluding {name}")]


def _pattern(repo: Repository, name: str) -> str:
    """The one that decides whether the file is ignored."""
    question = ("--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
    answer = repo.run(*question, stdin=name.encode(), ok=(0, 1))
    return os.fsdecode(answer.split(b"\0")[2]) if answer else ""


def _section(name: str) -> Section:
    return Section(f"# lorepipe: begin {name}", f"# lorepipe: end {name}")


def _file(repo: Repository, name: str) -> SharedFile:
    path = os.path.relpath(os.path.join(repo.common_dir, "info", "exclude"), repo.directory)
    return SharedFile(repo, path, _section(name).cut)
