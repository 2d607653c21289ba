"""What a work tree's conversations have said and changed: a file of JSON Lines for each.

Whether a clone is observed, answered without starting git: every host event asks.

The switch is a file under the git directory, so no commit, include or global setting can set it.

The one time that an agent is told that its commit could use a record.

The commit leaves the invitation, and the conversation's next event takes it.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct

from lorepipe.errors import MIB
from lorepipe.files import PRIVATE, locked, read_if_present, write_whole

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


class Tree(Struct, frozen=True):
    """A work tree of an observed clone."""

    root: str
    git_dir: str
    common_dir: str


def is_on(common_dir: str) -> bool:
    """In a shared checkout, one user's yes is not another's."""
    try:
        owner = os.stat(_switch(common_dir)).st_uid
    except OSError:
        return False
    return not hasattr(os, "getuid") or owner == os.getuid()


def turn_on(common_dir: str) -> None:
    write_whole(_switch(common_dir), b'{"version":1}\n', mode=PRIVATE)


def turn_off(common_dir: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_switch(common_dir))


def observed_tree(path: str) -> Tree | None:
    """The work tree that holds `path`, a real path, if its clone is observed."""
    while not os.path.lexists(git_dir := os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)):
            return None
    if os.path.isfile(git_dir):
        git_dir = _follow(git_dir, b"gitdir:") or git_dir
    common_dir = _follow(os.path.join(git_dir, "commondir")) or git_dir
    return Tree(path, git_dir, common_dir) if is_on(common_dir) else None


def git_dirs(common_dir: str) -> list[str]:
    """Those of all the clone's work trees."""
    linked = os.path.join(common_dir, "worktrees")
    names = sorted(os.listdir(linked)) if os.path.isdir(linked) else []
    return [common_dir, *(os.path.join(linked, name) for name in names)]


def _follow(pointer: str, prefix: bytes = b"") -> str | None:
    target = os.fsdecode((read_if_present(pointer) or b"").removeprefix(prefix).strip())
    return os.path.realpath(os.path.join(os.path.dirname(pointer), target)) if target else None


def _switch(common_dir: str) -> str:
    return os.path.join(common_dir, "lorepipe", "observing")


_KEPT_SECONDS = 24 * 3600
_DRAFT = (
    '{"records":[{"trailers":[{"key":"Limit","value":"..."}],"evidence":[{"key":"Limit",'
    '"source":"transcript","quote":"the words that were said","locator":"L1-L1"}]}]}'
)


def leave_invitation(git_dir: str, name: str, commit: str, root: str, transcript: str) -> None:
    from shlex import join

    command = join(["cl-capture", "-C", root, "--commit", commit, "--transcript", transcript])
    text = (
        f"Commit {commit[:12]} has no decision record, and this conversation shows signs of a "
        "decision. Most commits need none. A lasting constraint (Limit), a dropped approach "
        "(Ruled-out: alternative | reason) or a trap (Warn) can still be recorded, without "
        f"amending the commit, by:\n{command} --draft - <<'EOF'\n{_DRAFT}\nEOF\n"
        "Each trailer needs a quote from this conversation, word for word."
    )
    write_whole(_path(git_dir, name, "invitation"), os.fsencode(text), mode=PRIVATE)


def leave_excerpt(git_dir: str, name: str, commit: str, text: str) -> str:
    """For a host that names no transcript: the file that the agent's quotes are checked in."""
    path = _path(git_dir, f"{name}-{commit[:12]}", "excerpt")
    write_whole(path, text.encode(errors="replace"), mode=PRIVATE)
    return path


def claim_invitation(tree: Tree, name: str) -> str:
    """Empty if there is none. Of two hooks at once, it goes to the one that deletes it."""
    for git_dir in git_dirs(tree.common_dir):
        path = _path(git_dir, name, "invitation")
        with suppress(FileNotFoundError):
            if text := read_if_present(path):
                is_fresh = os.stat(path).st_mtime > time.time() - _KEPT_SECONDS
                os.unlink(path)
                return text.decode(errors="replace") if is_fresh else ""
    return ""


def withdraw_invitations(git_dir: str, *, older_than: float = _KEPT_SECONDS) -> None:
    with suppress(FileNotFoundError):
        for entry in list(os.scandir(_folder(git_dir))):
            if not older_than or entry.stat().st_mtime < time.time() - older_than:
                os.unlink(entry.path)
    with suppress(OSError):
        os.rmdir(_folder(git_dir))


def _folder(git_dir: str) -> str:
    return os.path.join(git_dir, "lorepipe", "invitations")


def _path(git_dir: str, name: str, kind: str) -> str:
    return os.path.join(_folder(git_dir), f"{name}.{kind}.v1.txt")
