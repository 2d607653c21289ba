"""The index: its tables, bringing it up to date, and the gaps that it can have."""

import os
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress

import msgspec

from lorepipe.cache import Cache, Store, fingerprint
from lorepipe.errors import MESSAGE_LIMIT
from lorepipe.files import LockBusyError, State, locked
from lorepipe.git.note_refs import list_notes_tips
from lorepipe.git.repository import REFETCH, Repository
from lorepipe.history.graph import Graph
from lorepipe.protocol.records import Declaration
from lorepipe.wire import Gap, Source

Progress = Callable[[int], None]
"""Called with how many more commits have been indexed."""


INDEX_CODE = ("english", "git", "history", "protocol")
"""The folders whose code decides what the index holds."""

SHALLOW = Gap(
    "shallow-clone",
    "this clone is shallow, so older records are missing; run git fetch --unshallow",
)
PARTIAL = Gap(
    "partial-clone",
    "this partial clone lacks objects that hold notes or tell a record's paths"
    f" {REFETCH} && cl-index --rebuild",
)
UNFINISHED = Gap(
    "index-unfinished",
    "history is still being indexed, so this answer is partial; run cl-index to finish now",
)

_PATIENCE = 60.0

_SCHEMA = """
-- Commits are numbered as they arrive, parents first. See graph.py.
CREATE TABLE commits (number INTEGER PRIMARY KEY, sha BLOB NOT NULL UNIQUE);
CREATE TABLE runs (start INTEGER PRIMARY KEY, parents BLOB NOT NULL, ancestors BLOB);

CREATE TABLE declarations (
    id INTEGER PRIMARY KEY, sha BLOB NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL,
    source TEXT NOT NULL, ref TEXT NOT NULL, named INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX declarations_by_commit ON declarations (sha);
CREATE INDEX declarations_by_number ON declarations (number, ref, named);
CREATE INDEX declarations_by_ref ON declarations (ref);
-- Ways to find a declaration: by a path that it covers, by the value of one of a few keys, by a
-- record whose paths it `inherits`, or as one that only `retires` others.
CREATE TABLE handles (
    kind TEXT, name TEXT, declaration INTEGER, PRIMARY KEY (kind, name, declaration)
) WITHOUT ROWID;

-- Ids are never reused, so a reader's set of them stays true while notes change.
CREATE TABLE rulings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, declaration INTEGER, number INTEGER, time INTEGER,
    ref TEXT, alternative TEXT, reason TEXT, terms TEXT, reason_terms TEXT, restates INTEGER,
    UNIQUE (ref, alternative, declaration)
);
CREATE INDEX rulings_by_commit ON rulings (number);
CREATE INDEX restatements ON rulings (ref, alternative) WHERE restates;
-- The rulings that hold a term. See rulings.py.
CREATE TABLE terms (
    field INTEGER, term TEXT, page INTEGER, bits BLOB, PRIMARY KEY (field, term, page)
) WITHOUT ROWID;

-- What happened to a path. See events.py.
CREATE TABLE events (
    path TEXT, number INTEGER, kind TEXT, target TEXT, PRIMARY KEY (path, number, kind, target)
) WITHOUT ROWID;
CREATE INDEX moves_by_target ON events (target) WHERE kind = 'moved';
CREATE INDEX unpaired_paths ON events (path) WHERE kind = 'unpaired';

CREATE TABLE reverts (
    target INTEGER, number INTEGER, time INTEGER, PRIMARY KEY (target, number)
) WITHOUT ROWID;
CREATE TABLE gaps (number INTEGER, source TEXT, reason TEXT, detail TEXT);

-- The only facts that change. A note is `pending` until its commit is indexed.
CREATE TABLE notes (sha BLOB PRIMARY KEY, versions BLOB NOT NULL, pending INTEGER) WITHOUT ROWID;
CREATE INDEX pending_notes ON notes (sha) WHERE pending;
CREATE TABLE note_writers (
    sha BLOB, time INTEGER, edit TEXT, author TEXT, PRIMARY KEY (sha, time, edit)
) WITHOUT ROWID;
"""

read_declaration = msgspec.msgpack.Decoder(Declaration).decode
"""Decodes the `body` of a row of `declarations`."""


class Index(Cache):
    """The cache of what commits and notes declare, and of how commits and paths relate."""

    def __init__(
        self,
        repo: Repository,
        *,
        shared: bool = True,
        progress: Progress | None = None,
        budget: float | None = None,
    ) -> None:
        """Without `shared`, nothing is stored. A refresh stops short after `budget` seconds."""
        self.repo = repo
        self.folder = State.FOLDER.under(repo.common_dir)
        self.shape = _describe_history(repo)
        self.is_hurried = budget is not None
        self._progress = progress
        self._deadline = None if budget is None else time.monotonic() + budget
        folder, patience = self.folder if shared else None, min(self._time_left(), 10)
        super().__init__(folder, "index", fingerprint(*INDEX_CODE), _SCHEMA, patience=patience)

    def refresh(self, tips: Sequence[str]) -> list[str]:
        """Index what `tips` reach. Returns them, or their indexed ancestors if time ran out."""
        if self._is_fresh(tips):
            return list(tips)
        try:
            with self._lock(self.store):
                if self.store.get("shape") != self.shape:
                    with closing(self._create_blank()) as blank:
                        blank.overwrite(self.store)
                return self._ingest(self.store, tips)
        except LockBusyError:
            if self._deadline is None or self.store.get("shape") != self.shape:
                raise
            return []

    def rebuild(self, tips: Sequence[str]) -> None:
        """Index from scratch. Others go on reading the old index until the new one is complete."""

        def publish(store: Store) -> None:
            with self._lock(store):
                built.overwrite(store)

        with closing(self._create_blank()) as built:
            with built.without_rollback():  # After a failure, nothing is published.
                self._ingest(built, tips)
            self.use(publish)

    def _time_left(self) -> float:
        return _PATIENCE if self._deadline is None else max(self._deadline - time.monotonic(), 0.1)

    def _lock(self, store: Store) -> AbstractContextManager[None]:
        """Keep other writers out for a whole ingest, which spans many transactions."""
        if not store.path:
            return nullcontext()
        return locked(f"{store.path}.lock", timeout=self._time_left())

    def _create_blank(self) -> Store:
        store = self.create_private()
        store.set("shape", self.shape)
        store.set("build", os.urandom(8).hex())
        return store

    def _is_fresh(self, tips: Sequence[str]) -> bool:
        with self.store.transaction():
            return (
                self.store.get("shape") == self.shape
                and self.store.get("notes read") == "yes"
                and (self.store.get("notes") or "").split() == list_notes_tips(self.repo)
                and len(Graph(self.store).numbers(tips)) == len(set(tips))
            )

    def _ingest(self, store: Store, tips: Sequence[str]) -> list[str]:
        # The parser's patterns take longer to compile than a warm query takes in all.
        from lorepipe.history.ingest import ingest, ingest_notes

        graph = Graph(store)
        indexed = graph.numbers(tips)
        latest: list[str] = []
        if missing := [tip for tip in tips if tip not in indexed]:
            for commits in ingest(store, self.repo, missing):
                latest = [commits[-1].sha]
                if self._progress:
                    self._progress(len(commits))
                if self._deadline is not None and time.monotonic() > self._deadline:
                    break
        ingest_notes(store, self.repo)
        indexed = graph.numbers(tips)
        return list(tips) if len(indexed) == len(set(tips)) else [*indexed, *latest]


def oversized(sha: str, source: Source) -> Gap:
    """Return the gap for a message or note that is too large to read."""
    what, show = (
        ("note", "notes --ref=commitlore show") if source == "note" else ("message", "show")
    )
    detail = f"the {what} of {sha[:12]} is over {MESSAGE_LIMIT}; read it with git {show} {sha[:12]}"
    return Gap("oversized", detail)


def _describe_history(repo: Repository) -> str:
    """Describe whatever changes a commit's parents or message and not its id."""
    shape = [f"{ref} {sha}" for ref, sha in repo.refs.items() if ref.startswith("refs/replace/")]
    shape += [repo.config.get("core.usereplacerefs") or "", str(repo.is_partial)]
    shape.append(repo.environment.get("GIT_NO_REPLACE_OBJECTS", ""))
    for name in ("shallow", "info/grafts"):
        with suppress(OSError), open(os.path.join(repo.common_dir, name), "rb") as file:
            shape.append(f"{name} {zlib.crc32(file.read())}")
    return "\n".join(shape)
