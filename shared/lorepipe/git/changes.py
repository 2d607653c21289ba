"""Asking git what changed. Nothing here writes to the repository or its index."""

import os
import stat
from collections.abc import Sequence

from msgspec import Struct

from lorepipe.decoding import decode_document, decode_path
from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.patch import FilePatch, Line, read_patch
from lorepipe.git.process import GitError
from lorepipe.git.ranges import shallow_edge
from lorepipe.git.repository import Repository
from lorepipe.wire import Gap

# Each of these overrides a setting that would change the patch, or run a program of the user's.
_PATCH = (
    "--patch",
    "--unified=0",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--find-renames",
    "--ignore-submodules=all",
    "--no-color",
    "--no-ext-diff",
    "--no-relative",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    f"-O{os.devnull}",
)
_LOG = ("log", "--no-walk=unsorted", "--root", "--cc", "--no-notes", "--format=commit %H", *_PATCH)
_COMMITS_PER_CALL = 256
_BINARY_SNIFF = 8000  # As far as git looks for a NUL.


class Changes(Struct):
    """Changed files, and what kept us from seeing more."""

    files: list[FilePatch] = []
    gaps: list[Gap] = []
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.files or self.gaps)

    def grow(self, size: int, name: str = "the change") -> None:
        self.size += size
        DIFF_LIMIT.check(self.size, name)


def staged_changes(repo: Repository) -> Changes:
    if repo.root is None:
        raise LorepipeError("nothing can be staged without a work tree; use --range or --diff")
    return _against_head(repo, "--cached")


def uncommitted_changes(repo: Repository) -> Changes:
    """The work tree against HEAD, with the untracked files that are not ignored."""
    if repo.root is None:
        return Changes()
    changes = _against_head(repo)
    for name in repo.run("ls-files", "--others", "--exclude-standard", "-z").split(b"\0")[:-1]:
        path = decode_path(name)
        try:
            _add_untracked(changes, os.path.join(os.fsencode(repo.root), name), path)
        except FileNotFoundError:
            continue
        except OSError as error:
            detail = f"{path} was not checked ({error.strerror}); make it readable or ignore it"
            changes.gaps.append(Gap("unreadable-file", detail))
    return changes


def commit_changes(repo: Repository, shas: Sequence[str]) -> Changes:
    """What each commit changed. For a merge, that is what differs from all of its parents."""
    changes = Changes()
    # Git would show such a commit as adding every file.
    if parentless := shallow_edge(repo).intersection(shas):
        detail = f"this shallow clone lacks the parent of {min(parentless)[:12]}, so its change"
        changes.gaps.append(Gap("shallow-clone", f"{detail} is unknown; run git fetch --unshallow"))
    wanted = [sha for sha in shas if sha not in parentless]
    # One missing blob ends the command, and should not hide the other commits.
    step = 1 if repo.is_partial else _COMMITS_PER_CALL
    for start in range(0, len(wanted), step):
        _add_diff(changes, repo, *_LOG, *wanted[start : start + step])
    return changes


def _against_head(repo: Repository, *options: str) -> Changes:
    changes = Changes()
    base = repo.head or repo.text("hash-object", "-t", "tree", "--stdin")
    # `git diff` would refresh the index, and so take its lock from under the user.
    _add_diff(changes, repo, "diff-index", *options, *_PATCH, base)
    return changes


def _add_diff(changes: Changes, repo: Repository, *command: str) -> None:
    chunks = []
    try:
        for chunk in repo.stream(*command, "--"):
            changes.grow(len(chunk))
            chunks.append(chunk)
    except GitError:
        if not repo.is_partial:
            raise
        detail = "this partial clone lacks files that the change touches; git log -p fetches them"
        if (gap := Gap("partial-clone", detail)) not in changes.gaps:
            changes.gaps.append(gap)
    raw = b"".join(chunks)
    if raw.startswith(b"diff --") or b"\ndiff --" in raw:
        changes.files += read_patch(raw)


def _add_untracked(changes: Changes, location: bytes, path: str) -> None:
    status = os.lstat(location)
    if stat.S_ISDIR(status.st_mode):
        return  # Another repository.
    patch = FilePatch(path)
    if stat.S_ISREG(status.st_mode):
        with open(location, "rb") as file:
            if b"\0" not in (head := file.read(_BINARY_SNIFF)):
                changes.grow(status.st_size, f"the change, with untracked {path},")
                lines = decode_document(head + file.read()).removesuffix("\n").split("\n")
                patch.added = [Line(number, text) for number, text in enumerate(lines, 1) if head]
    changes.files.append(patch)
