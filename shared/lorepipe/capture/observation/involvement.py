"""The spooled conversations that changed a commit's files."""

import os

from msgspec import Struct

from lorepipe.capture import binding
from lorepipe.capture.observation.exchanges import with_folders
from lorepipe.capture.observation.spool import Entry, Spool
from lorepipe.decoding import decode_path
from lorepipe.git.repository import Repository

_REPLAYS = ("cherry-pick", "revert", "rebase", "am:", "commit (merge)", "commit (cherry-pick)")


class Involved(Struct):
    name: str
    entries: list[Entry]
    committed: set[str]


def involved(repo: Repository, commit: str | None) -> list[Involved]:
    """For a commit, or else for what is staged. The conversation heard last comes first."""
    spool = Spool(repo.git_dir)
    held = {name: spool.read(name) for name in spool.names()}
    edited = {name: {p for entry in held[name] for p in entry.paths} for name in held}
    if not any(edited.values()):
        return []
    files = binding.committed_files(repo, commit) if commit else binding.staged_binding(repo).files
    committed = with_folders(files)
    return [Involved(name, held[name], committed) for name in held if edited[name] & committed]


def is_original(repo: Repository, commit: str | None) -> bool:
    """A merge or a replayed commit changes the same files for other reasons."""
    if binding.is_replaying(repo):
        return False
    if commit is None:
        return not os.path.exists(os.path.join(repo.git_dir, "MERGE_MSG"))
    # Git has cleared up by now, and only the reflog says how the commit came about.
    how = repo.text("log", "--walk-reflogs", "-1", "--format=%gs", "HEAD", "--", ok=(0, 128))
    return not how.startswith(_REPLAYS)


def uncommitted(repo: Repository) -> set[str]:
    """The files that differ from HEAD, or that git does not know."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")
    rows = repo.run("status", *options).split(b"\0")[:-1]
    return with_folders(decode_path(row[3:]) for row in rows)
