"""The change that a capture is bound to, and whether a commit makes it."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct

from lorepipe.decoding import decode, decode_path
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.repository import Repository

_RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
_PATCH = ("--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_CACHED = ("diff-index", "--cached", "--ita-invisible-in-index")
_COMMITTED = ("diff-tree", "-r", "--root", "--no-commit-id", "--diff-merges=first-parent")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")

Files = dict[str, str]
"""Each changed path, with the mode and blob that it ends up with. No diff setting affects it."""


class Binding(Struct):
    """HEAD, and what is staged on top of it."""

    base: str | None
    files: Files


def staged_binding(repo: Repository) -> Binding:
    """In a hook, this is what the commit will hold, whether by `-a`, paths or the index."""
    return Binding(repo.head, _files(repo.run(*_CACHED, *_RAW, _base(repo), "--")))


def committed_files(repo: Repository, commit: str) -> Files:
    return _files(repo.run(*_COMMITTED, *_RAW, commit, "--"))


def files_between(repo: Repository, base: str, tree: str) -> Files:
    return _files(repo.run("diff-tree", "-r", *_RAW, base, tree, "--"))


def staged_diff(repo: Repository) -> bytes:
    return _bounded(repo.stream(*_CACHED, *_PATCH, _base(repo), "--"))


def diff_of(repo: Repository, commit: str | None) -> str:
    """The patch of a commit, or else of what is staged."""
    if commit is None:
        return decode(staged_diff(repo))
    return decode(_bounded(repo.stream(*_COMMITTED, *_PATCH, commit, "--")))


def staged_tree(repo: Repository) -> str:
    """Written from a copy of the index, whose lock belongs to the user's own commands."""
    import shutil
    import tempfile

    from lorepipe.git.process import Git

    index = repo.environment.get("GIT_INDEX_FILE") or os.path.join(repo.git_dir, "index")
    with tempfile.TemporaryDirectory(prefix="lorepipe-") as scratch:
        copy = os.path.join(scratch, "index")
        if os.path.exists(index):
            shutil.copyfile(index, copy)
        git = Git(repo.directory, repo.environment | {"GIT_INDEX_FILE": copy})
        if git.run("ls-files", "--unmerged"):
            raise LorepipeError("the index has unmerged files; resolve them, then capture")
        return git.text("write-tree")


def is_replaying(repo: Repository) -> bool:
    """Whether the next commit concludes a merge, or repeats or undoes an earlier commit."""
    return any(os.path.exists(os.path.join(repo.git_dir, name)) for name in _UNFINISHED)


def _base(repo: Repository) -> str:
    return repo.head or repo.text("hash-object", "-t", "tree", "--stdin")


def _files(raw: bytes) -> Files:
    fields = raw.split(b"\0")[:-1]
    entries = zip(map(bytes.split, fields[::2]), fields[1::2], strict=True)
    return {decode_path(path): decode(b" ".join(words[1:4:2])) for words, path in entries}


def _bounded(chunks: Iterator[bytes]) -> bytes:
    diff = bytearray()
    for chunk in chunks:
        diff += chunk
        DIFF_LIMIT.check(len(diff), "the change")
    return bytes(diff)


def is_part_of(given: str, diff: str) -> bool:
    """Whether `diff` adds and removes every line that `given` does, however they were printed."""
    return set(_changed_lines(given)) <= set(_changed_lines(diff))


def _changed_lines(diff: str) -> Iterable[str]:
    lines = (line.rstrip() for line in diff.split("\n") if line.startswith(("+", "-")))
    return (line for line in lines if line[1:] and not line.startswith(("+++ ", "--- ")))
