"""Reading files and trees out of commits."""

import os
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import IO

from lorepipe.errors import MIB
from lorepipe.git.repository import Background, Git, GitError, Repository, encode_lines
from lorepipe.text import decode_path, encode_path

_LS_TREE = ("ls-tree", "-z", "-t", "--name-only", "--full-tree")

_ADDED_NAMES = (
    *("diff-tree", "--stdin", "--no-commit-id", "-r", "-t", "-z", "--name-only", "--no-renames"),
    *("--diff-filter=A", "--ignore-submodules=none"),
)
_MOST_NAMED = 200  # Git tries each name on each entry, so for more a whole listing is quicker.
_LONGEST_NAMED = 500
_MOST_QUESTIONS = 8  # A hook asks fewer. Whoever asks more is better served by a whole listing.


def read_blobs(git: Git, ids: Sequence[str]) -> dict[str, bytes]:
    """Return each object's content, by the name it was asked for. Missing ones are left out."""
    output = git.run("cat-file", "--batch", stdin=encode_lines(ids)) if ids else b""
    blobs, start = {}, 0
    for name in ids:
        body = output.index(b"\n", start) + 1
        size = output[start:body].split()[-1]
        start = body
        if size.isdigit():
            blobs[name] = output[body : body + int(size)]
            start += int(size) + 1
    return blobs


def read_file(git: Git, revision: str, path: str) -> bytes:
    """Return a file as a commit holds it, or the index for `:0`. Empty if it has no such file."""
    return git.run("cat-file", "blob", f"{revision}:{as_argument(path)}", ok=(0, 128))


def has_path(git: Git, commit: str, path: str) -> bool:
    """Whether a commit holds this file or folder. Only trees are read."""
    return not path or bool(git.run("ls-tree", "--full-tree", commit, "--", as_argument(path)))


def list_files(git: Git, commit: str) -> dict[str, str]:
    """Map each regular file of a commit to its blob's id. Only trees are read."""
    rows = decode_path(git.run("ls-tree", "-r", "-z", "--full-tree", commit)).split("\0")
    files = (row.partition("\t") for row in rows if row.startswith("100"))
    return {path: facts.rpartition(" ")[2] for facts, _, path in files}


def list_missing(git: Git, tips: Sequence[str]) -> set[str]:
    """Return the ids of the objects that `tips` reach and a partial clone lacks."""
    listing = git.text("rev-list", "--objects", "--missing=print", *tips, "--")
    return {row[1:] for row in listing.split("\n") if row.startswith("?")}


def list_newest_loose(repo: Repository, limit: int) -> list[str]:
    """List the small objects that git wrote last, newest first, whether or not a ref has them."""
    found = []
    for folder in os.listdir(objects := os.path.join(repo.common_dir, "objects")):
        with suppress(OSError):  # A gc may be packing them.
            for file in list(os.scandir(os.path.join(objects, folder))) if len(folder) == 2 else ():
                if file.name.isalnum() and file.stat().st_size < MIB:
                    found.append((file.stat().st_mtime_ns, folder + file.name))
    return [name for _, name in sorted(found, reverse=True)[:limit]]


def read_tree_id(git: Git, commit: str) -> str:
    """Return the id of a commit's tree."""
    return git.text("rev-parse", f"{commit}^{{tree}}")


def head_or_empty_tree(repo: Repository) -> str:
    """Return what the index is compared with: HEAD, or the empty tree before the first commit."""
    return repo.head or repo.text("hash-object", "-t", "tree", "--stdin")


def as_argument(path: str) -> str:
    """Turn a decoded path into a command's argument that has the name's own bytes."""
    return os.fsdecode(encode_path(path))


class Blobs:
    """Reads files one at a time, from a `git cat-file` that it keeps running.

    Raises GitError for what the clone lacks.
    """

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def find(self, commit: str, path: str) -> str | None:
        """Return the id of the file at `path`, if the commit has one."""
        name = encode_path(path)
        # To cat-file, a file that a partial clone lacks is the same as no file.
        if self._repo.is_partial or b"\n" in name or name.endswith(b"\r"):
            return self.listed(commit, path)
        header, _ = self._ask("--batch-check", commit.encode() + b":" + name)
        return header[0].decode() if len(header) == 3 and header[1] == b"blob" else None

    def listed(self, commit: str, path: str) -> str | None:
        """Return what `find` does, more slowly, but reading trees alone."""
        entry = self._repo.run("ls-tree", "-z", commit, "--", as_argument(path))
        columns = entry.partition(b"\t")[0].split()
        return columns[2].decode() if columns and columns[1] == b"blob" else None

    def read(self, blob: str, most: int | None = None) -> bytes:
        """Return a file's content, or only its first `most` bytes."""
        header, answer = self._ask("--batch", blob.encode())
        if len(header) != 3:
            raise GitError(f"this clone lacks the object {blob}")
        size = int(header[2])
        content = answer.read(size if most is None else min(size, most))
        left = size - len(content) + len(b"\n")
        while left and (skipped := answer.read(min(left, MIB))):
            left -= len(skipped)
        return content

    def close(self) -> None:
        for mode in list(self._processes):
            self._stop(mode)

    def _ask(self, mode: str, request: bytes) -> tuple[list[bytes], IO[bytes]]:
        if mode not in self._processes:
            running = self._repo.start(
                ["cat-file", mode], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            self._processes[mode] = running.process
        process = self._processes[mode]
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(request + b"\n")
            process.stdin.flush()
        if not (header := process.stdout.readline()):
            self._stop(mode)
            raise GitError("git cat-file failed: an object is missing or damaged")
        return [] if header.endswith(b" missing\n") else header.split(), process.stdout

    def _stop(self, mode: str) -> None:
        with suppress(BrokenPipeError):
            self._processes.pop(mode).communicate()


class Listing:
    """Tells which files and folders some commits hold.

    Git is asked about each name once, and reads only trees, which a blobless clone has.
    """

    def __init__(self, git: Git, commits: Sequence[str]) -> None:
        self._git = git
        self._commits = commits
        self._held = {""}
        self._asked = {""}
        self._questions = 0
        self._is_whole = False
        self._started: tuple[Background, set[str], list[str]] | None = None

    def start(self, paths: Collection[str] | None = None) -> None:
        """Start asking about some paths, or all, so that git works while the caller does."""
        self._finish()
        fresh = set(paths or ()) - self._asked
        if self._commits and not self._is_whole and (fresh or paths is None):
            self._questions += 1
            is_few = len(fresh) <= _MOST_NAMED and self._questions <= _MOST_QUESTIONS
            by_name = is_few and all(map(_can_be_named, fresh))
            names = [os.fsdecode(path.encode()) for path in fresh] if by_name else []
            command = (*_LS_TREE, *([] if names else ["-r"]), self._commits[0], "--", *names)
            self._started = Background(self._git, command, b""), fresh, names

    def holding(self, paths: Collection[str]) -> set[str]:
        """Return those of `paths` that any of the commits holds."""
        self.start(paths)
        self._finish()
        return self._held.intersection(paths)

    def _finish(self) -> None:
        """Read the first commit's listing, and in one more call what all the others add."""
        if not self._started:
            return
        (listing, fresh, names), self._started = self._started, None
        found = listing.output()
        first, *others = self._commits
        if others:
            pairs = encode_lines(f"{other} {first}" for other in others)
            found += self._git.run(*_ADDED_NAMES, "--", *names, stdin=pairs)
        self._held.update(decode_path(found).split("\0"))
        self._asked |= fresh
        self._is_whole = not names


def _can_be_named(path: str) -> bool:
    """Whether git reads this argument as exactly this name."""
    is_plain = path.isprintable() and "\\" not in path
    return is_plain and len(path) <= _LONGEST_NAMED and {"", ".", ".."}.isdisjoint(path.split("/"))
