"""A digest of the work tree's content, which staging and committing do not change.

It covers each file's path, mode and blob id. The index supplies those of unchanged files, so only
the others are read. Nothing is written, and no filter or file system monitor is run.
"""

import os
import re
import stat
from hashlib import new as new_hash
from typing import NamedTuple

from lorepipe.errors import MIB
from lorepipe.files import relative_to
from lorepipe.git.repository import Repository, Running
from lorepipe.journal.file import FILE_NAME

SCHEME = "1:"
"""Starts every digest. Those of different schemes say nothing about one another."""
_PATHS_AT_ONCE = 100
_FILE, _EXECUTABLE, _LINK, _SUBMODULE = b"100644", b"100755", b"120000", b"160000"


class TreeState(NamedTuple):
    """The work tree at one moment."""

    commit: str
    """HEAD, or "" before the first commit."""
    digest: str


def read_work_state(directory: str, journal_path: str) -> TreeState | None:
    """Digest the work tree, or return None outside one.

    Untracked files count; ignored files and journals do not.
    """
    repo = Repository.find(directory)
    if repo is None or repo.root is None:
        return None
    return TreeState(repo.head or "", SCHEME + _WorkTree(repo, journal_path).digest())


class _File(NamedTuple):
    mode: bytes
    content: bytes


class _WorkTree:
    def __init__(self, repo: Repository, journal_path: str) -> None:
        self._repo = repo
        self._journal_path = journal_path
        self._root = os.fsencode(repo.directory)
        self._filters = {
            name
            for command in ("clean", "process")
            for name in repo.config.subsections("filter", command)
        }
        settings = {"core.fsmonitor": "false"}
        for name in self._filters:
            settings |= {f"filter.{name}.{key}": "" for key in ("clean", "process", "required")}
        _configure(repo.environment, settings)

    def digest(self) -> str:
        staged = self._list("--stage", "-v")
        changed = self._list("--modified", "--others", "--exclude-standard")
        entries, suspects = self._read_index(_read_fields(staged))
        suspects.update(path.removesuffix(b"/") for path in _read_fields(changed))
        for path in self._find_journals(entries.keys() | suspects):
            entries.pop(path, None)
            suspects.discard(path)
        filtered = self._find_filtered(entries.keys() | suspects)

        tracked = suspects & entries.keys()
        unread = {}
        for path in suspects | filtered:
            entry = self._stat(path, entries.pop(path, None), is_filtered=path in filtered)
            if entry and entry.content:
                entries[path] = entry
            elif entry:
                unread[path] = entry.mode
        verbatim = self._find_keeping_crlf(tracked & unread.keys())
        blobs = self._hash_files(unread.keys() - verbatim) | self._hash_files(
            verbatim, "--no-filters"
        )
        entries |= {path: _File(mode, blobs[path]) for path, mode in unread.items()}
        listing = b"".join([b"%b %b %b\0" % (*entries[path], path) for path in sorted(entries)])
        return new_hash("sha256", listing).hexdigest()[:32]

    def _list(self, *options: str) -> Running:
        return self._repo.start(["ls-files", "-z", *options])

    def _read_index(self, lines: list[bytes]) -> tuple[dict[bytes, _File], set[bytes]]:
        """Return the index's entries, and the paths whose changes git would not report."""
        entries, suspects = {}, set()
        for line in lines:
            facts, _, path = line.partition(b"\t")
            tag, mode, blob, _ = facts.split(b" ")
            entries[path] = _File(mode, blob)
            if tag in b"Ss" and not os.path.lexists(os.path.join(self._root, path)):
                continue  # Outside a sparse checkout, which is not deleted.
            if tag != b"H" or mode == _SUBMODULE:
                suspects.add(path)
        return entries, suspects

    def _find_journals(self, paths: set[bytes]) -> set[bytes]:
        ours = relative_to(os.path.realpath(self._journal_path), self._repo.directory)
        ending = f"/{FILE_NAME}".encode()
        others = {path for path in paths if path.endswith(ending)}
        return {os.fsencode(ours.replace(os.sep, "/")), FILE_NAME.encode(), *others}

    def _find_filtered(self, paths: set[bytes]) -> set[bytes]:
        """Return the paths that have a clean filter, whose output the index holds."""
        if not self._filters:
            return set()
        answer = self._repo.run("check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(paths))
        fields = answer.split(b"\0")
        return {
            path
            for path, name in zip(fields[0::3], fields[2::3], strict=False)
            if os.fsdecode(name) in self._filters
        }

    def _stat(self, path: bytes, staged: _File | None, *, is_filtered: bool) -> _File | None:
        """Describe the file on disk. Its content is left empty where git is to hash it."""
        place = os.path.join(self._root, path)
        try:
            status = os.lstat(place)
        except OSError:
            return None
        if stat.S_ISLNK(status.st_mode):
            return _File(_LINK, self._hash_blob(os.readlink(place)))
        if stat.S_ISDIR(status.st_mode):
            return self._hash_nested(place) or (
                staged if staged and staged.mode == _SUBMODULE else None
            )
        if not stat.S_ISREG(status.st_mode):
            return None
        mode = self._mode(status.st_mode, staged.mode if staged else _FILE)
        # Git LFS may hold gigabytes, which no trace should have to read.
        if (is_filtered and status.st_size > MIB) or not os.access(place, os.R_OK):
            return _File(mode, b"%d@%d" % (status.st_size, status.st_mtime_ns))
        return _File(mode, b"")

    def _mode(self, on_disk: int, staged: bytes) -> bytes:
        """Return the mode that `git add` would record."""
        if staged == _LINK and not self._is_on("core.symlinks"):
            return _LINK
        if not self._is_on("core.filemode"):
            return _EXECUTABLE if staged == _EXECUTABLE else _FILE
        return _EXECUTABLE if on_disk & stat.S_IXUSR else _FILE

    def _is_on(self, key: str) -> bool:
        return self._repo.config.get(key) is None or self._repo.config.flag(key)

    def _hash_nested(self, place: bytes) -> _File | None:
        if not os.path.exists(os.path.join(place, b".git")):
            return None
        repo = Repository(os.fsdecode(place), inherit_location=False)
        if repo.root != os.path.realpath(os.fsdecode(place)):
            return None
        return _File(_SUBMODULE, _WorkTree(repo, self._journal_path).digest().encode())

    def _hash_blob(self, content: bytes) -> bytes:
        algorithm = self._repo.config.local("extensions.objectformat") or "sha1"
        blob = b"blob %d\0%b" % (len(content), content)
        return new_hash(algorithm, blob, usedforsecurity=False).hexdigest().encode()

    def _find_keeping_crlf(self, paths: set[bytes]) -> set[bytes]:
        """Return the paths in which a commit would keep CRLF.

        Git leaves it in a text file whose staged version has it. `hash-object` does not read the
        index, and would convert them.
        """
        names = [os.fsdecode(path) for path in paths if _has_crlf(os.path.join(self._root, path))]
        kept = set()
        for start in range(0, len(names), _PATHS_AT_ONCE):
            for line in _read_fields(
                self._list("--eol", "--", *names[start : start + _PATHS_AT_ONCE])
            ):
                facts, _, path = line.partition(b"\t")
                staged, _, rule = facts.split()[:3]
                if staged in (b"i/crlf", b"i/mixed") and rule in (b"attr/", b"attr/text=auto"):
                    kept.add(path)
        return kept & paths

    def _hash_files(self, paths: set[bytes], *options: str) -> dict[bytes, bytes]:
        """Have git hash the files, so that line endings convert as in a commit."""
        if not paths:
            return {}
        listing = b"".join(b'"%b"\n' % re.sub(rb'["\\\r\n]', _octal, path) for path in paths)
        blobs = self._repo.run("hash-object", *options, "--stdin-paths", stdin=listing).split()
        return dict(zip(paths, blobs, strict=True))


def _has_crlf(place: bytes) -> bool:
    with open(place, "rb") as file:
        return b"\r\n" in file.read(MIB)


def _octal(match: re.Match[bytes]) -> bytes:
    return b"\\%03o" % match[0][0]


def _read_fields(listing: Running) -> list[bytes]:
    return listing.output().split(b"\0")[:-1]


def _configure(environment: dict[str, str], settings: dict[str, str]) -> None:
    """Set config through the environment, since `-c` cannot name a filter with `=` in it."""
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings.items(), first):
        environment[f"GIT_CONFIG_KEY_{number}"] = key
        environment[f"GIT_CONFIG_VALUE_{number}"] = value
    environment["GIT_CONFIG_COUNT"] = str(first + len(settings))
