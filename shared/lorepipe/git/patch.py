"""Unified diffs: parsing them into added and removed lines, and asking git for them.

Diffs reach us cut short, pasted, coloured and wrapped in mail, so a hunk's counts only settle what
its lines leave in doubt. Nothing here writes to the repository or its index.
"""

import io
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from typing import NamedTuple

from msgspec import Struct

from lorepipe.errors import DIFF_LIMIT, LorepipeError
from lorepipe.git.changes import unquote
from lorepipe.git.objects import head_or_empty_tree
from lorepipe.git.repository import Git, GitError, Repository
from lorepipe.git.revisions import read_shallow_edge
from lorepipe.text import decode, decode_document, decode_path
from lorepipe.wire import Gap

_NO_FILE = b"/dev/null"
_GIT_HEADERS = (b"diff --git ", b"diff --cc ", b"diff --combined ")
_USUAL_PREFIX = re.compile(rb"\A[abciow12]/")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_COMMIT = re.compile(rb"(?:commit|From) ([0-9a-f]{7,64})\b")
_RANGE = re.compile(rb" [-+](\d{1,18})(?:,(\d{1,18}))?")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*+)"')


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
_READABLE = ("--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")
_COMMITS_PER_CALL = 256
_BINARY_SNIFF = 8000  # As far as git looks for a NUL.


class Line(NamedTuple):
    """An added or removed line, with its number in the new or the old file."""

    number: int
    text: str


class FilePatch(Struct):
    """What a diff does to one file."""

    path: str
    """Its new name, or its last if it is deleted. Empty if the diff does not say."""
    added: list[Line] = []
    removed: list[Line] = []
    old_path: str | None = None
    """Set for a rename or a copy."""
    commit: str | None = None
    """Set where the diff is part of a log or a mail."""


class Changes(Struct):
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


class Hunk(NamedTuple):
    """One place where two texts differ, counted in lines."""

    start: int
    """In the old text. For a pure insertion, the line after which it goes."""
    removed: int
    added: int


def read_patch(raw: bytes, name: str = "the text") -> Iterator[FilePatch]:
    """Parse a diff into its files, in order. Text that is neither blank nor a diff is an error."""
    has_files = has_changes = False
    for section in _sections(_plain_lines(raw)):
        patch = section.finish()
        has_files = True
        has_changes = has_changes or bool(patch.added or patch.removed)
        yield patch
    if raw.strip() and not has_files:
        raise LorepipeError(f"{name} is not a unified diff; make one with git diff or diff -u")
    if not has_changes and b"{+" in raw and b"+}" in raw:
        raise LorepipeError(f"{name} is a word diff; make it again without --word-diff")


def staged_changes(repo: Repository) -> Changes:
    """Return the staged changes."""
    if repo.root is None:
        raise LorepipeError("nothing can be staged without a work tree; use --range or --diff")
    return _against_head(repo, "--cached")


def uncommitted_changes(repo: Repository) -> Changes:
    """Return the work tree's changes from HEAD, with untracked files not ignored."""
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
    """Return each commit's changes. For a merge, those that differ from every parent."""
    changes = Changes()
    # Git would show such a commit as adding every file.
    if parentless := read_shallow_edge(repo).intersection(shas):
        detail = f"this shallow clone lacks the parent of {min(parentless)[:12]}, so its change"
        changes.gaps.append(Gap("shallow-clone", f"{detail} is unknown; run git fetch --unshallow"))
    wanted = [sha for sha in shas if sha not in parentless]
    # One missing blob ends the command, and should not hide the other commits.
    step = 1 if repo.is_partial else _COMMITS_PER_CALL
    for start in range(0, len(wanted), step):
        _add_diff(changes, repo, *_LOG, *wanted[start : start + step])
    return changes


def hunks_between(old: bytes, new: bytes) -> list[Hunk]:
    """Return where two versions of a text differ."""
    import pygit2  # Slower to import than a whole hook runs.

    as_text = pygit2.enums.DiffOption.FORCE_TEXT
    patch = pygit2.Patch.create_from(old, new, flag=as_text, context_lines=0)
    return [Hunk(hunk.old_start, hunk.old_lines, hunk.new_lines) for hunk in patch.hunks]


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


class _Hunk:
    def __init__(self, header: bytes) -> None:
        # A combined diff has one `@` and one column of marks more for each further parent.
        self.columns = len(header) - len(header.lstrip(b"@")) - 1
        ranges = _RANGE.findall(header.lstrip(b"@").partition(b"@@")[0]) or [(b"1", b"0")]
        self.old, self.old_left = int(ranges[0][0]), int(ranges[0][1] or 1)
        self.new, self.new_left = int(ranges[-1][0]), int(ranges[-1][1] or 1)

    def take(self, line: bytes, patch: FilePatch) -> bool:
        """Read a line of the hunk. Returns False if the line is no part of it."""
        if line.startswith(b"\\"):
            return True
        marks = line[: self.columns]
        is_signature = line in (b"-- ", b"--", b"---") and self.old_left <= 0
        if marks.strip(b"+- ") or is_signature:
            return False
        # A merge adds or removes only what differs from every parent.
        if marks == b"+" * self.columns:
            patch.added.append(Line(self.new, decode(line[self.columns :])))
        elif marks == b"-" * self.columns:
            patch.removed.append(Line(self.old, decode(line[self.columns :])))
        survives = b"-" not in marks
        if marks.startswith(b"-") or (survives and not marks.startswith(b"+")):
            self.old, self.old_left = self.old + 1, self.old_left - 1
        if survives:
            self.new, self.new_left = self.new + 1, self.new_left - 1
        return True


class _Section:
    """One file's part of a diff, while it is being read."""

    def __init__(self, commit: str | None, header: bytes = b"") -> None:
        self.patch = FilePatch("", commit=commit)
        self.header = header
        self.names: tuple[bytes, bytes] | None = None
        self.hunk: _Hunk | None = None
        self.in_header = bool(header)

    def take(self, line: bytes) -> bool:
        if line.startswith(b"@@"):
            self.hunk, self.in_header = _Hunk(line), False
        elif self.hunk and not self.hunk.take(line, self.patch):
            self.hunk = None
        elif self.in_header and line.startswith((b"rename from ", b"copy from ")):
            self.patch.old_path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif self.in_header and line.startswith((b"rename to ", b"copy to ")):
            self.patch.path = decode_path(_unquote(line.split(b" ", 2)[2]))
        elif not line[:1].islower():
            self.in_header = False
        return self.hunk is not None

    def awaits_last_pair(self) -> bool:
        """Whether one old and one new line remain, which may look like a header."""
        return self.hunk is not None and self.hunk.old_left == self.hunk.new_left == 1

    def finish(self) -> FilePatch:
        self.patch.path = self.patch.path or decode_path(self._name())
        return self.patch

    def _name(self) -> bytes:
        if not self.header:
            return _without_prefix(*self.names) if self.names else b""
        kind, _, names = self.header.removeprefix(b"diff ").partition(b" ")
        if kind != b"--git":
            return _unquote(names)
        if self.names and _NO_FILE not in self.names:
            return _without_prefix(*self.names)
        return _without_prefix(*_split_names(names))


def _sections(lines: Iterable[bytes]) -> Iterator[_Section]:
    section: _Section | None = None
    commit = None
    padded = tee(chain(lines, (b"", b"")), 3)
    windows = zip(*(islice(copy, skip, None) for skip, copy in enumerate(padded)), strict=False)
    for line, second, third in windows:
        if line.startswith(_GIT_HEADERS):
            yield from filter(None, [section])
            section = _Section(commit, line)
        elif _names_files(line, second, third) and not (section and section.awaits_last_pair()):
            if not (section and section.in_header):
                yield from filter(None, [section])
                section = _Section(commit)
            # Git puts a tab after a name that holds a space, so these are an editor's.
            section.names = _unquote(line[4:].rstrip(b" ")), _unquote(second[4:].rstrip(b" "))
        elif section is None and line.startswith(b"@@ -"):
            section = _Section(commit)
            section.take(line)
        elif not (section and section.take(line)):
            if found := _COMMIT.match(line):
                commit = found[1].decode()
            elif section is None and line.startswith(b"Binary files "):
                section = _Section(commit)
    yield from filter(None, [section])


def _names_files(line: bytes, second: bytes, third: bytes) -> bool:
    return line.startswith(b"--- ") and second.startswith(b"+++ ") and third.startswith(b"@@")


def _plain_lines(raw: bytes) -> Iterator[bytes]:
    lines: Iterator[bytes] = (line.rstrip(b"\r\n") for line in io.BytesIO(raw))
    # An escape at the start of a line is git's; anywhere else it may be the file's own.
    if raw.startswith((b"\x1b[", b"* \x1b[")) or b"\n\x1b[" in raw:
        lines = (_COLOUR.sub(b"", line).rstrip(b"\r") for line in lines)
    return _without_graph(lines) if raw.startswith(b"* ") else lines


def _without_graph(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Remove the margin that `git log --graph` draws, of one width beside each diff."""
    margin = 0
    for line in lines:
        rest = line.lstrip(b"|/\\_ ")
        if rest.startswith(b"*") and len(line) - len(rest) < max(margin, 1):
            margin = 0
            yield rest.lstrip(b"*|/\\_ ")
            continue
        if not margin and rest.startswith(_GIT_HEADERS):
            margin = len(line) - len(rest)
        yield line[margin:]


def _unquote(name: bytes) -> bytes:
    """Return a name without git's C quoting, or the tab and date that may follow it."""
    if quoted := _QUOTED.match(name):
        return unquote(quoted[0])
    return name.partition(b"\t")[0]


def _split_names(names: bytes) -> tuple[bytes, bytes]:
    """Split the names of a `diff --git` line, which differ only in their prefixes."""
    if quoted := _QUOTED.match(names):
        return _unquote(names), _unquote(names[quoted.end() + 1 :])
    words = names.split(b" ")
    half = len(words) // 2
    return b" ".join(words[:half]), _unquote(b" ".join(words[half:]))


def _without_prefix(old: bytes, new: bytes) -> bytes:
    if old == new:
        return new
    if (rest := new.partition(b"/")[2]) and rest == old.partition(b"/")[2] and old != _NO_FILE:
        return rest
    return _USUAL_PREFIX.sub(b"", old if new == _NO_FILE else new)


def _against_head(repo: Repository, *options: str) -> Changes:
    changes = Changes()
    # `git diff` would refresh the index, and so take its lock from under the user.
    _add_diff(changes, repo, "diff-index", *options, *_PATCH, head_or_empty_tree(repo))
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


def _read_bounded(git: Git, *command: str) -> bytes:
    diff = bytearray()
    for chunk in git.stream(*command):
        diff += chunk
        DIFF_LIMIT.check(len(diff), "the change")
    return bytes(diff)
