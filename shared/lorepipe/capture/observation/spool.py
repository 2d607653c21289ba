"""What a work tree's conversations have said and changed: a file of JSON Lines for each."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct

from lorepipe.errors import MIB
from lorepipe.locking import locked
from lorepipe.storage import PRIVATE, read_if_present, write_whole

LONGEST_TEXT = 32_000
LARGEST_FILE = MIB
LARGEST_SPOOL = 8 * MIB
KEPT_SECONDS = 30 * 24 * 3600
_SUFFIX = ".v1.jsonl"
_PATIENCE = 5.0


class Entry(Struct, omit_defaults=True):
    kind: Literal["prompt", "reply", "edit", "compaction", "drafted"]
    text: str = ""
    paths: list[str] = []
    """From the root of the work tree."""
    transcript: str | None = None
    mark: str = ""
    """In place of words that a commit has used: a digest of the prompt, or of a drafted value."""
    is_told: bool = False
    """Whether the decision that it may hold has been recorded, or asked for."""


class Summary(Struct):
    conversations: int = 0
    turns: int = 0


class Spool(Struct):
    """Conversations go by the digest of their id."""

    git_dir: str

    @property
    def folder(self) -> str:
        return os.path.join(self.git_dir, "lorepipe", "spool")

    def names(self) -> list[str]:
        """The conversation that was last heard comes first."""
        return [name.removesuffix(_SUFFIX) for name, _ in self._files() if name.endswith(_SUFFIX)]

    def read(self, name: str) -> list[Entry]:
        return list(_entries(read_if_present(self._path(name)) or b""))

    def summary(self) -> Summary:
        held = [[e for e in self.read(name) if e.text or e.paths] for name in self.names()]
        return Summary(sum(map(bool, held)), sum(bool(e.text) for each in held for e in each))

    def append(self, name: str, entry: Entry) -> None:
        row = _rows([msgspec.structs.replace(entry, text=fit_to_keep(entry.text))])
        with self._held():
            with open(self._path(name), "a+b", opener=_open_private) as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - len(row) - 1, 0))
                tail = file.read()
                # A plugin and the settings may both run us for one event.
                if tail in (row, b"\n" + row):
                    return
                file.write(row if tail[-1:] in (b"", b"\n") else b"\n" + row)
            if size + len(row) > LARGEST_FILE:
                self._write(name, _lightened(self.read(name)))
            if entry.kind != "edit" or not size:
                self._prune()

    def amend(self, name: str, keep: Callable[[list[Entry]], list[Entry]]) -> None:
        """`keep` runs under the lock, so it sees what a hook has added in the meantime."""
        with self._held():
            self._write(name, keep(self.read(name)))
            self._prune()

    def erase(self) -> None:
        if self._files():
            with self._held():
                for name, _ in self._files():
                    os.unlink(os.path.join(self.folder, name))
        for remove, path in ((os.rmdir, self.folder), (os.unlink, f"{self.folder}.lock")):
            with suppress(FileNotFoundError):
                remove(path)

    def prune(self) -> None:
        if any(_is_old(facts) for _, facts in self._files()):
            with self._held():
                self._prune()

    def _prune(self) -> None:
        room = LARGEST_SPOOL
        for name, facts in self._files():
            room -= facts.st_size
            if room < 0 or _is_old(facts):
                os.unlink(os.path.join(self.folder, name))

    @contextmanager
    def _held(self) -> Iterator[None]:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        # Beside the folder: git's hooks skip Python only while that is empty.
        os.close(_open_private(lock := f"{self.folder}.lock", os.O_CREAT | os.O_RDONLY))
        with locked(lock, timeout=_PATIENCE):
            yield

    def _write(self, name: str, entries: list[Entry]) -> None:
        if entries:
            write_whole(self._path(name), _rows(entries), mode=PRIVATE)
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


def fit_to_keep(text: str) -> str:
    """Masked, and then cut: half of a secret would no longer be recognised."""
    if not text:
        return text
    from lorepipe.protocol.secrets import mask

    text = mask(text)
    if len(text) <= LONGEST_TEXT:
        return text
    # What is pasted tends to sit between the words that are typed.
    return f"{text[: LONGEST_TEXT // 2]}\n\n[…]\n\n{text[-LONGEST_TEXT // 2 :]}"


def _lightened(entries: list[Entry]) -> list[Entry]:
    """Half of the limit, so that trimming is rare. The oldest go, the agent's words first."""
    excess = len(_rows(entries)) - LARGEST_FILE // 2
    dropped = set()
    ranks = {"compaction": 0, "reply": 0, "prompt": 1, "edit": 2, "drafted": 3}
    newest = len(entries) - 1
    for at in sorted(range(newest), key=lambda at: ranks[entries[at].kind]):
        if excess > 0:
            dropped.add(at)
            excess -= len(_rows([entries[at]]))
    return [entry for at, entry in enumerate(entries) if at not in dropped]


def _rows(entries: Iterable[Entry]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def _entries(rows: bytes) -> Iterator[Entry]:
    """A kill or a full disk may have torn a row, which costs only that row."""
    decoder = msgspec.json.Decoder(Entry)
    for row in rows.split(b"\n"):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield decoder.decode(row)


def _is_old(facts: os.stat_result) -> bool:
    return facts.st_mtime < time.time() - KEPT_SECONDS


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE)
