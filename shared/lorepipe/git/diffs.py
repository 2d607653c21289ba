"""Asks git for diffs, and reads the text files that it will not diff.

Nothing here writes to the repository or its index.
"""

import io
import os
import re
import stat
from collections.abc import Sequence
from contextlib import closing

from msgspec import Struct

from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.objects import Blobs, head_or_empty_tree
from lorepipe.git.patch import FilePatch, read_patch
from lorepipe.git.repository import Git, GitError, Repository
from lorepipe.git.revisions import read_shallow_edge
from lorepipe.text import decode_path, decode_stream, detect_encoding, encode_path
from lorepipe.wire import Gap

_NO_OBJECT = re.compile(r"unable to read [0-9a-f]+|(?:loose|packed) object")


# Each of these overrides a setting that would change the patch, or run a program of the user's.
_OPTIONS = (
    "--ignore-submodules=all",
    "--no-color",
    "--no-ext-diff",
    "--no-relative",
    "--no-textconv",
    f"-O{os.devnull}",
)
_PATCH = (
    "--unified=3",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--find-renames",
    "--full-index",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)
_LOG = ("log", "--no-walk=unsorted", "--root", "--cc", "--no-notes")
_READABLE = ("--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_PARTIAL = (
    "partial-clone",
    "this partial clone lacks files that the change touches; git log -p fetches them",
)
_NAMES_PER_CALL = 256
_BINARY_SNIFF = 8000  # As far as git looks for a NUL.
_CONTROL_BYTES = bytes([*range(9), *range(14, 27), *range(28, 32)])


class Diff(Struct):
    """Changed files, and what kept us from seeing more."""

    files: list[FilePatch] = []
    gaps: list[Gap] = []
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.files or self.gaps)

    def grow(self, size: int, name: str = "the change") -> None:
        """Count more bytes, and raise if the change is now over the limit."""
        self.size += size
        DIFF_LIMIT.check(self.size, name)

    def add_gap(self, reason: str, detail: str) -> None:
        if (gap := Gap(reason, detail)) not in self.gaps:
            self.gaps.append(gap)


def staged_changes(repo: Repository, base: str | None = None) -> Diff:
    """Return how the index differs from `base`, which is HEAD by default."""
    if repo.root is None:
        raise LorepipeError("nothing can be staged without a work tree; use --range or --diff")
    diff = Diff()
    _add_diff(diff, repo, ["diff-index", "--cached"], [base or head_or_empty_tree(repo)])
    return _read_undiffed(diff, repo)


def uncommitted_changes(repo: Repository) -> Diff:
    """Return the work tree's changes from HEAD, with untracked files not ignored."""
    diff = Diff()
    if repo.root is None:
        return diff
    # `git diff` would refresh the index, and so take its lock from under the user.
    _add_diff(diff, repo, ["diff-index"], [head_or_empty_tree(repo)])
    untracked = repo.run("ls-files", "--others", "--exclude-standard", "-z").split(b"\0")[:-1]
    # A name that ends in a slash is another repository.
    names = (decode_path(name) for name in untracked if not name.endswith(b"/"))
    diff.files += (FilePatch(name, unread="undiffed") for name in names)
    return _read_undiffed(diff, repo, in_work_tree=True)


def commit_changes(repo: Repository, shas: Sequence[str]) -> Diff:
    """Return each commit's changes. For a merge, those that differ from every parent."""
    diff = Diff()
    # Git would show such a commit as adding every file.
    if parentless := read_shallow_edge(repo).intersection(shas):
        detail = f"this shallow clone lacks the parent of {min(parentless)[:12]}, so its change"
        diff.add_gap("shallow-clone", f"{detail} is unknown; run git fetch --unshallow")
    wanted = [sha for sha in shas if sha not in parentless]
    step = 1 if repo.is_partial else _NAMES_PER_CALL
    for start in range(0, len(wanted), step):
        _add_diff(diff, repo, [*_LOG, "--format=commit %H"], wanted[start : start + step])
    return _read_undiffed(diff, repo)


def read_staged_patch(repo: Repository) -> bytes:
    """Return the staged changes as a patch for reading, with lines of context."""
    cached = ("diff-index", "--cached", "--ita-invisible-in-index")
    return _read_bounded(repo, *cached, *_READABLE, head_or_empty_tree(repo), "--")


def read_commit_patch(git: Git, commit: str) -> bytes:
    """Return a commit's changes from its first parent as a patch for reading."""
    sha, *parents = git.text("rev-list", "--no-walk", "--parents", commit, "--").split()
    options = ("-r", "--root", "--no-commit-id", *_READABLE)
    return _read_bounded(git, "diff-tree", *options, *parents[:1], sha, "--")


def compute_patch_id(git: Git, old: str, new: str) -> bytes:
    """Return an id of the change between two commits that ignores line numbers and context."""
    patch = git.run("diff-tree", "--patch", "--unified=0", "--full-index", old, new, "--")
    return git.run("patch-id", "--stable", stdin=patch).partition(b" ")[0]


def _add_diff(
    diff: Diff,
    repo: Repository,
    command: Sequence[str],
    revisions: Sequence[str],
    paths: Sequence[str] = (),
) -> None:
    """Add what a git command prints. A missing object ends it, so then ask for less at a time."""
    output = io.BytesIO()
    try:
        for chunk in repo.stream(*command, *_OPTIONS, *_PATCH, *revisions, "--", *paths):
            DIFF_LIMIT.check(diff.size + output.tell() + len(chunk), "the change")
            output.write(chunk)
    except GitError as error:
        if repo.is_partial:
            diff.add_gap(*_PARTIAL)
        elif not _NO_OBJECT.search(str(error)):
            raise
        else:
            for fewer in _divide(repo, command, revisions, paths):
                _add_diff(diff, repo, command, *fewer)
            if len(paths) == 1:
                diff.add_gap(*_describe_missing(decode_path(os.fsencode(paths[0]))))
            return
    diff.grow(output.tell())
    if (raw := output.getvalue()).startswith(b"diff --") or b"\ndiff --" in raw:
        diff.files += read_patch(raw)


def _divide(
    repo: Repository, command: Sequence[str], revisions: Sequence[str], paths: Sequence[str]
) -> list[tuple[Sequence[str], Sequence[str]]]:
    """Divide a request into halves of its commits, or else into groups of its files."""
    if half := len(revisions) // 2:
        return [(revisions[:half], ()), (revisions[half:], ())]
    if paths:
        half = len(paths) // 2
        return [(revisions, paths[:half]), (revisions, paths[half:])] if half else []
    listing = ("--name-only", "--no-renames", "-z", "--format=")
    names = os.fsdecode(repo.run(*command, *_OPTIONS, *listing, *revisions, "--")).split("\0")[:-1]
    starts = range(0, len(names), _NAMES_PER_CALL)
    return [(revisions, names[start : start + _NAMES_PER_CALL]) for start in starts]


def _describe_missing(path: str) -> tuple[str, str]:
    detail = f"{path} was not checked, since a version of it is missing or damaged; run git fsck"
    return "missing-object", detail


def _read_undiffed(diff: Diff, repo: Repository, *, in_work_tree: bool = False) -> Diff:
    """Give lines to the text files that git did not diff: untracked, UTF-16 or marked `-diff`."""
    with closing(Blobs(repo)) as blobs:
        for index, patch in enumerate(diff.files):
            if patch.unread != "undiffed":
                continue
            old, new = (blob if blob.strip("0") else "" for blob in patch.blobs or ("", ""))
            try:
                if in_work_tree:
                    after = _read_work_file(diff, repo, patch.path)
                elif _is_text(blobs.read(new, _BINARY_SNIFF)):
                    diff.grow(len(after := blobs.read(new, DIFF_LIMIT.size + 1)))
                else:
                    after = None
                if after is None:
                    patch.unread = "binary"
                else:
                    before = blobs.read(old, DIFF_LIMIT.size) if old else b""
                    diff.files[index] = patch.with_hunks(_compare(before, after))
            except GitError:
                diff.add_gap(*(_PARTIAL if repo.is_partial else _describe_missing(patch.path)))
                patch.unread = None
            except OSError as error:
                detail = f"{patch.path} was not checked ({error.strerror})"
                diff.add_gap("unreadable-file", f"{detail}; make it readable or ignore it")
                patch.unread = None
    return diff


def _read_work_file(diff: Diff, repo: Repository, path: str) -> bytes | None:
    """Return a file of the work tree, or None if it is no text. A link has no content."""
    location = os.path.join(os.fsencode(repo.directory), encode_path(path))
    if not os.path.lexists(location) or not stat.S_ISREG((status := os.lstat(location)).st_mode):
        return b""
    with open(location, "rb") as file:
        if not _is_text(file.read(_BINARY_SNIFF)):
            return None
        diff.grow(status.st_size, f"the change, with {path},")
        file.seek(0)
        return file.read()


def _is_text(head: bytes) -> bool:
    """Whether a file is text, by its start. Unlike git, this allows UTF-16 and a stray NUL."""
    if b"\0" not in head or detect_encoding(head).is_wide:
        return True
    is_utf8 = "\ufffd" not in head.decode(errors="replace")[:-1]
    return is_utf8 and len(head.translate(None, _CONTROL_BYTES)) > 0.9 * len(head)


def _compare(before: bytes, after: bytes) -> bytes:
    """Return the hunks between two versions of a text file, in any encoding."""
    old, new = (b"".join(decode_stream([raw])).replace(b"\r\n", b"\n") for raw in (before, after))
    if old == new:
        return b""
    if not old:
        marked = new.replace(b"\n", b"\n+", new.count(b"\n") - new.endswith(b"\n"))
        return b"".join([b"@@ -0 +1 @@\n+", marked, b"" if new.endswith(b"\n") else b"\n"])
    import pygit2  # Slower to import than a whole hook runs.

    patch = pygit2.Patch.create_from(old, new, flag=pygit2.enums.DiffOption.FORCE_TEXT)
    return next(read_patch(patch.data)).hunks


def _read_bounded(git: Git, *command: str) -> bytes:
    diff = bytearray()
    for chunk in git.stream(*command):
        diff += chunk
        DIFF_LIMIT.check(len(diff), "the change")
    return bytes(diff)
