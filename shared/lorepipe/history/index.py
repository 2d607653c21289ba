"""The index's life: finding it, bringing it up to date, and doing without it.

What a clone cannot see, and the command that mends it.
"""

import functools
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

import lorepipe
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import LockBusyError, locked
from lorepipe.git.notes import fetch_refspec, notes_tips, refspec_stamp
from lorepipe.git.repository import Repository
from lorepipe.history.graph import Graph
from lorepipe.history.store import Store
from lorepipe.wire import Gap, Source

Progress = Callable[[int], None]
"""Told how many more commits have been indexed."""

FAULTS = (sqlite3.Error, msgspec.DecodeError, OSError, LockBusyError)
"""What using a damaged, read-only or busy index can raise."""

_PATIENCE = 60.0


class Index:
    """The shared cache, or a private stand-in wherever that cannot be used."""

    def __init__(
        self,
        repo: Repository,
        *,
        shared: bool = True,
        progress: Progress | None = None,
        budget: float | None = None,
    ) -> None:
        """`budget` is how many seconds a refresh may take before it stops short."""
        self.repo = repo
        self.folder = os.path.join(repo.common_dir, "lorepipe")
        self.path = os.path.join(self.folder, f"index-{code_fingerprint()}.sqlite")
        self.fault: Exception | None = None
        """Why the shared cache is not in use, if it should be."""
        self._progress = progress
        self._deadline = None if budget is None else time.monotonic() + budget
        self._shape = _history_shape(repo)
        self._may_discard = True
        try:
            self.store = self._open_shared() if shared else Store.blank(self._shape)
        except FAULTS as fault:
            self.store = Store()
            self.recover(fault)

    def refresh(self, tips: Sequence[str]) -> list[str]:
        """Index what `tips` reach. Returns them, or their indexed ancestors if time ran out."""
        if self._is_fresh(tips):
            return list(tips)
        if not self.store.path:
            return self._ingest(tips)
        try:
            with locked(f"{self.path}.lock", timeout=self._patience):
                if self.store.shape != self._shape:
                    Store.blank(self._shape).overwrite(self.store)
                    self._remove_older_indexes()
                return self._ingest(tips)
        except LockBusyError:
            if self._deadline is None or self.store.shape != self._shape:
                raise
            return []

    def rebuild(self, tips: Sequence[str]) -> None:
        """Start afresh. Others go on reading the old index until the new one is whole."""
        self.store.close()
        self.store = Store.blank(self._shape)
        with self.store.without_rollback():  # After a failure, nothing is published.
            self._ingest(tips)
        try:
            self._publish()
        except FAULTS as fault:
            if not _is_damage(fault):
                self.fault = fault
                return
            self._discard()
            self._publish()

    def recover(self, fault: Exception) -> None:
        """Replace a damaged cache, or carry on in private where it cannot be written."""
        if self.fault:
            self._fall_back_to_nothing(fault)
            return
        self.store.close()
        if _is_damage(fault) and self._may_discard:
            self._may_discard = False
            with suppress(*FAULTS):
                self._discard()
                self.store = self._open_shared()
                return
        self.fault = fault
        self.store = self._private_copy()

    def _fall_back_to_nothing(self, fault: Exception) -> None:
        if not _is_damage(fault):
            raise LorepipeError(f"cannot keep even a temporary index: {fault}")
        self.store = Store.blank(self._shape)

    @property
    def _patience(self) -> float:
        return _PATIENCE if self._deadline is None else max(self._deadline - time.monotonic(), 0.1)

    def _is_fresh(self, tips: Sequence[str]) -> bool:
        with self.store.transaction():
            return (
                self.store.shape == self._shape
                and self.store.get("settled") == "yes"
                and (self.store.get("notes") or "").split() == notes_tips(self.repo)
                and len(Graph(self.store).numbers(tips)) == len(set(tips))
            )

    def _ingest(self, tips: Sequence[str]) -> list[str]:
        # The parser's patterns take longer to compile than a warm query takes in all.
        from lorepipe.history.ingest import ingest, ingest_notes

        graph = Graph(self.store)
        indexed = graph.numbers(tips)
        latest: list[str] = []
        if missing := [tip for tip in tips if tip not in indexed]:
            for commits in ingest(self.store, self.repo, missing):
                latest = [commits[-1].sha]
                if self._progress:
                    self._progress(len(commits))
                if self._deadline is not None and time.monotonic() > self._deadline:
                    break
        ingest_notes(self.store, self.repo)
        indexed = graph.numbers(tips)
        return list(tips) if len(indexed) == len(set(tips)) else [*indexed, *latest]

    def _open_shared(self) -> Store:
        os.makedirs(self.folder, exist_ok=True)
        return Store(self.path, patience=min(self._patience, 10))

    def _publish(self) -> None:
        shared = self._open_shared()
        with locked(f"{self.path}.lock", timeout=self._patience):
            self.store.overwrite(shared)
            self._remove_older_indexes()
        self.store.close()
        self.store = shared

    def _private_copy(self) -> Store:
        with suppress(*FAULTS):
            copy = Store()
            Store(self.path).overwrite(copy)
            if copy.shape == self._shape:
                return copy
        return Store.blank(self._shape)

    def _discard(self) -> None:
        for suffix in ("-journal", "", ".lock"):
            with suppress(FileNotFoundError):
                os.remove(self.path + suffix)

    def _remove_older_indexes(self) -> None:
        """Those of other releases, but for the newest: a running server may still be using it."""
        paths = (entry.path for entry in os.scandir(self.folder) if entry.name.startswith("index-"))
        others = [path for path in paths if path.endswith(".sqlite") and path != self.path]
        with suppress(OSError):
            for path in sorted(others, key=os.path.getmtime)[:-1]:
                os.remove(path)
                os.remove(f"{path}.lock")


def _is_damage(fault: Exception) -> bool:
    if isinstance(fault, sqlite3.OperationalError):
        # Locks, permissions and full disks have codes of their own. A missing table has none.
        return getattr(fault, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
    return isinstance(fault, sqlite3.DatabaseError | msgspec.DecodeError)


def _history_shape(repo: Repository) -> str:
    """Whatever changes a commit's parents or message without changing its id."""
    shape = [f"{ref} {sha}" for ref, sha in repo.refs.items() if ref.startswith("refs/replace/")]
    shape += [repo.config.get("core.usereplacerefs") or "", str(repo.is_partial)]
    shape.append(repo.environment.get("GIT_NO_REPLACE_OBJECTS", ""))
    for name in ("shallow", "info/grafts"):
        with suppress(OSError), open(os.path.join(repo.common_dir, name), "rb") as file:
            shape.append(f"{name} {zlib.crc32(file.read())}")
    return "\n".join(shape)


@functools.cache
def code_fingerprint(*more_packages: str) -> str:
    """Names the index after the code that fills it, so no version number can be forgotten."""
    checksum = zlib.crc32(lorepipe.__version__.encode())
    for package in ("english", "git", "history", "protocol", *more_packages):
        folder = os.path.join(lorepipe.__path__[0], package)
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                checksum = zlib.crc32(file.read(), checksum)
    return f"{checksum:08x}"


SHALLOW = Gap(
    "shallow-clone",
    "this clone is shallow, so older records are missing; run git fetch --unshallow",
)
PARTIAL = Gap(
    "partial-clone",
    "this partial clone lacks objects that hold notes or tell a record's paths; run"
    " git fetch --refetch --no-filter && cl-index --rebuild",
)
UNFINISHED = Gap(
    "index-unfinished",
    "history is still being indexed, so this answer is partial; run cl-index to finish now",
)


def oversized(sha: str, source: Source) -> Gap:
    what, show = (
        ("note", "notes --ref=commitlore show") if source == "note" else ("message", "show")
    )
    detail = f"the {what} of {sha[:12]} is over {MESSAGE_LIMIT}; read it with git {show} {sha[:12]}"
    return Gap("oversized", detail)


def unfetched_notes(repo: Repository) -> Gap | None:
    """A gap if there are remotes, and none was ever asked for its notes."""
    remotes = repo.config.subsections("remote", "url")
    if not remotes or notes_tips(repo) or any(_was_asked(repo, remote) for remote in remotes):
        return None
    from shlex import quote

    remote = "origin" if "origin" in remotes else remotes[0]
    setting = f"{quote(f'remote.{remote}.fetch')} {quote(fetch_refspec(remote))}"
    mend = f"git fetch {quote(remote)}"
    if fetch_refspec(remote) not in repo.config.all(f"remote.{remote}.fetch"):
        mend = f"git config --add {setting} && {mend}"
    return Gap("notes-unfetched", f"records in {remote}'s notes were never fetched; run {mend}")


def _was_asked(repo: Repository, remote: str) -> bool:
    known_bare = repo.config.get(f"commitlore.notesabsence.r{remote.encode().hex()}")
    if known_bare == repo.config.get(f"remote.{remote}.url"):
        return True
    sources = (spec.lstrip("+") for spec in repo.config.all(f"remote.{remote}.fetch"))
    if not any(source.startswith(("refs/notes/", "refs/*")) for source in sources):
        return False
    fetch_heads = (os.path.join(folder, "FETCH_HEAD") for folder in (repo.git_dir, repo.common_dir))
    since = os.path.getmtime(stamp) if os.path.exists(stamp := refspec_stamp(repo)) else 0
    fetches = (os.stat(path) for path in fetch_heads if os.path.exists(path))
    return any(fetch.st_size and fetch.st_mtime >= since for fetch in fetches)
