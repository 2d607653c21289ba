"""Store what observed conversations said and edited, until a commit uses it.

Each conversation is a file of JSON Lines in the work tree's git directory. The switch that turns
observation on is a file there too, so no commit, include or global setting can set it. Host hooks
import this module on every event, so it starts no git and imports little.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lorepipe.errors import MIB
from lorepipe.files import (
    PRIVATE,
    State,
    WorkTree,
    find_work_tree,
    locked,
    read_if_present,
    write_whole,
)

LONGEST_TEXT = 32_000
LARGEST_FILE = MIB
LARGEST_SPOOL = 8 * MIB
KEPT_SECONDS = 30 * 24 * 3600
_SUFFIX = ".v1.jsonl"
_LOCK_SECONDS = 5.0


class SpoolEntry(Struct, omit_defaults=True):
    """One row of a conversation's spool file."""

    kind: Literal["prompt", "reply", "edit", "compaction", "drafted"]
    text: str = ""
    paths: list[str] = []
    """The edited files, relative to the root of the work tree."""
    transcript: str | None = None
    stashes: int = 0
    """For an edit: how many stashes there were. Only a later one can have taken it."""
    mark: str = ""
    """A digest of a prompt or a drafted value, kept once a commit has used the text."""


class Summary(Struct):
    """How much the spool holds."""

    conversations: int = 0
    turns: int = 0


class Spool(Struct):
    """One work tree's spool files, each named by the digest of a conversation's id."""

    git_dir: str

    @property
    def folder(self) -> str:
        return State.SPOOL.under(self.git_dir)

    def names(self) -> list[str]:
        """List the conversations, most recently written first."""
        return [name.removesuffix(_SUFFIX) for name, _ in self._files() if name.endswith(_SUFFIX)]

    def read(self, name: str) -> list[SpoolEntry]:
        return list(_decode(read_if_present(self._path(name)) or b""))

    def summary(self) -> Summary:
        held = [[e for e in self.read(name) if e.text or e.paths] for name in self.names()]
        return Summary(sum(map(bool, held)), sum(bool(e.text) for each in held for e in each))

    def append(self, name: str, entry: SpoolEntry) -> None:
        """Add an entry, masked and shortened, and keep the spool within its limits."""
        stashes = self._count_stashes() if entry.kind == "edit" else 0
        row = _encode([replace(entry, text=mask_and_shorten(entry.text), stashes=stashes)])
        with self._lock():
            with open(self._path(name), "a+b", opener=_open_private) as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - len(row) - 1, 0))
                tail = file.read()
                # A plugin and the settings may both run us for one event.
                if tail in (row, b"\n" + row):
                    return
                file.write(row if tail[-1:] in (b"", b"\n") else b"\n" + row)
            if size + len(row) > LARGEST_FILE:
                self._write(name, _trim(self.read(name)))
            if entry.kind != "edit" or not size:
                self._prune()

    def amend(self, name: str, keep: Callable[[list[SpoolEntry]], list[SpoolEntry]]) -> None:
        """Replace a conversation's entries with `keep(entries)`.

        `keep` runs under the lock, so it sees what a hook has added in the meantime.
        """
        with self._lock():
            self._write(name, keep(self.read(name)))
            self._prune()

    def erase(self) -> None:
        if self._files():
            with self._lock():
                for name, _ in self._files():
                    os.unlink(os.path.join(self.folder, name))
        for remove, path in ((os.rmdir, self.folder), (os.unlink, f"{self.folder}.lock")):
            with suppress(FileNotFoundError):
                remove(path)

    def prune(self) -> None:
        """Delete the conversations that are too old."""
        if any(_is_old(facts) for _, facts in self._files()):
            with self._lock():
                self._prune()

    def _count_stashes(self) -> int:
        holder = os.path.dirname(self.git_dir)
        is_linked = os.path.basename(holder) == "worktrees"
        common_dir = os.path.dirname(holder) if is_linked else self.git_dir
        return (read_if_present(f"{common_dir}/logs/refs/stash") or b"").count(b"\n")

    def _prune(self) -> None:
        room = LARGEST_SPOOL
        for name, facts in self._files():
            room -= facts.st_size
            if room < 0 or _is_old(facts):
                os.unlink(os.path.join(self.folder, name))

    @contextmanager
    def _lock(self) -> Iterator[None]:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        # Beside the folder: git's hooks skip Python only while that is empty.
        os.close(_open_private(lock := f"{self.folder}.lock", os.O_CREAT | os.O_RDONLY))
        with locked(lock, timeout=_LOCK_SECONDS):
            yield

    def _write(self, name: str, entries: list[SpoolEntry]) -> None:
        if entries:
            write_whole(self._path(name), _encode(entries), mode=PRIVATE)
        else:
            with suppress(FileNotFoundError):
                os.unlink(self._path(name))

    def _files(self) -> list[tuple[str, os.stat_result]]:
        files = []
        with suppress(FileNotFoundError, NotADirectoryError):
            for name in os.listdir(self.folder):
                with suppress(FileNotFoundError):
                    files.append((name, os.stat(os.path.join(self.folder, name))))
        return sorted(files, key=lambda file: -file[1].st_mtime)

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name + _SUFFIX)


def mask_and_shorten(text: str) -> str:
    """Mask a text's secrets and then shorten it. Half a secret would not be recognised."""
    if not text:
        return text
    from lorepipe.protocol.secrets import mask, strip_private

    text = mask(strip_private(text))
    if len(text) <= LONGEST_TEXT:
        return text
    # What is pasted tends to sit between the words that are typed.
    return f"{text[: LONGEST_TEXT // 2]}\n\n[…]\n\n{text[-LONGEST_TEXT // 2 :]}"


def is_on(common_dir: str) -> bool:
    """Whether this user turned observation on. Another user's switch does not count."""
    try:
        owner = os.stat(State.OBSERVING.under(common_dir)).st_uid
    except OSError:
        return False
    return not hasattr(os, "getuid") or owner == os.getuid()


def turn_on(common_dir: str) -> None:
    write_whole(State.OBSERVING.under(common_dir), b'{"version":1}\n', mode=PRIVATE)


def turn_off(common_dir: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(State.OBSERVING.under(common_dir))


def observed_tree(path: str) -> WorkTree | None:
    """Find the work tree that holds `path`, a real path, if its clone is observed."""
    tree = find_work_tree(path)
    return tree if tree and is_on(tree.common_dir) else None


def _trim(entries: list[SpoolEntry]) -> list[SpoolEntry]:
    """Drop the oldest entries, the agent's first, down to half the limit so that this is rare."""
    excess = len(_encode(entries)) - LARGEST_FILE // 2
    dropped = set()
    ranks = {"compaction": 0, "reply": 0, "prompt": 1, "edit": 2, "drafted": 3}
    newest = len(entries) - 1
    for at in sorted(range(newest), key=lambda at: ranks[entries[at].kind]):
        if excess > 0:
            dropped.add(at)
            excess -= len(_encode([entries[at]]))
    return [entry for at, entry in enumerate(entries) if at not in dropped]


def _encode(entries: Iterable[SpoolEntry]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def _decode(rows: bytes) -> Iterator[SpoolEntry]:
    """Decode a spool file, skipping any row that a kill or a full disk has torn."""
    decoder = msgspec.json.Decoder(SpoolEntry)
    for row in rows.split(b"\n"):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield decoder.decode(row)


def _is_old(facts: os.stat_result) -> bool:
    return facts.st_mtime < time.time() - KEPT_SECONDS


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE)
