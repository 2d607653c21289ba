"""The index's database. It is a cache: any of it may be thrown away at any time."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

-- Commits are numbered as they arrive, parents first. See graph.py.
CREATE TABLE commits (number INTEGER PRIMARY KEY, sha BLOB NOT NULL UNIQUE);
CREATE TABLE runs (start INTEGER PRIMARY KEY, parents BLOB NOT NULL, ancestors BLOB);

CREATE TABLE declarations (
    id INTEGER PRIMARY KEY, sha BLOB NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL,
    source TEXT NOT NULL, ref TEXT NOT NULL, named INTEGER NOT NULL, body BLOB NOT NULL
);
CREATE INDEX declarations_by_commit ON declarations (sha);
CREATE INDEX declarations_by_ref ON declarations (ref);
-- Ways to find a declaration: by a path that it covers, or by the value of one of a few keys.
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
-- The rulings that hold a term. See concordance.py.
CREATE TABLE terms (
    field INTEGER, term TEXT, page INTEGER, bits BLOB, PRIMARY KEY (field, term, page)
) WITHOUT ROWID;

-- A path was gained, lost or moved to `target`. A folder's path ends with a slash.
CREATE TABLE events (
    path TEXT, number INTEGER, kind TEXT, target TEXT, PRIMARY KEY (path, number, kind, target)
) WITHOUT ROWID;
CREATE INDEX moves_by_target ON events (target) WHERE kind = 'moved';
CREATE INDEX losses_by_commit ON events (number) WHERE kind = 'lost';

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
_MAX_PARAMETERS = 900
_CACHE_KIB = 24_000

Row = tuple[Any, ...]


class Store:
    """An open database. With no path it is private, and vanishes with the process."""

    def __init__(self, path: str = "", *, patience: float = 10) -> None:
        self.path = path
        # No write-ahead log: it needs shared memory, which network and read-only disks lack.
        self._db = sqlite3.connect(path, timeout=patience, isolation_level=None)
        self._db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._db.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def blank(cls, shape: str) -> "Store":
        store = cls()
        store._db.executescript(_SCHEMA)
        store.set("shape", shape)
        store.set("build", os.urandom(8).hex())
        return store

    @property
    def shape(self) -> str | None:
        """What history looked like when this was built. None for a file with no tables yet."""
        return self.get("shape") if self.one("SELECT 1 FROM sqlite_master") else None

    def get(self, key: str) -> str | None:
        row = self.one("SELECT value FROM meta WHERE key = ?", key)
        return row[0] if row else None

    def set(self, key: str, value: str) -> None:
        self.run("REPLACE INTO meta VALUES (?, ?)", key, value)

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self._db.execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._db.executemany(sql, rows)

    def one(self, sql: str, *parameters: object) -> Row | None:
        row: Row | None = self.run(f"{sql} LIMIT 1", *parameters).fetchone()
        return row

    def among(self, sql: str, wanted: Iterable[object], *parameters: object) -> list[Row]:
        """Run a query whose last parameters are `IN ({})`, over any number of values."""
        rows: list[Row] = []
        remaining = iter(wanted)
        while some := list(islice(remaining, _MAX_PARAMETERS)):
            rows += self.run(sql.format(",".join("?" * len(some))), *parameters, *some)
        return rows

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        with self._db:
            yield

    @contextmanager
    def without_rollback(self) -> Iterator[None]:
        """Writes are quicker, but a failure leaves a database that must not be used."""
        self.run("PRAGMA journal_mode = OFF")
        yield
        self.run("PRAGMA journal_mode = DELETE")

    def overwrite(self, other: "Store") -> None:
        """Replace `other`'s content with ours, in one step as its readers see it."""

        def give_up_if_busy(status: int, remaining: int, total: int) -> None:
            if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise sqlite3.OperationalError("database is locked")

        self._db.backup(other._db, progress=give_up_if_busy)

    def close(self) -> None:
        self._db.close()
