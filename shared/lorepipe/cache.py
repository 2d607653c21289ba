"""SQLite caches: opening one, naming it after the code that fills it, and repairing it.

A cache may be deleted, damaged, busy or read-only at any time, and answers must still come.
"""

import functools
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import msgspec

import lorepipe
from lorepipe.errors import LorepipeError
from lorepipe.files import LockBusyError, State

FAULTS = (sqlite3.Error, msgspec.DecodeError, OSError, LockBusyError)
"""What using a damaged, read-only or busy cache can raise."""

_BASE_CODE = ("cache.py", "errors.py", "files.py", "text.py", "wire.py")
_META = "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;\n"
_SUFFIXES = (".sqlite-journal", ".sqlite", ".sqlite.lock")
_ATTEMPTS = 4  # The file, a new file, a private copy, and a blank private database.
_MAX_PARAMETERS = 900
_CACHE_KIB = 24_000

Answer = TypeVar("Answer")
Row = tuple[Any, ...]


class Store:
    """An open database. With no path it is private, and vanishes with the process."""

    def __init__(self, path: str = "", *, patience: float = 10) -> None:
        self.path = path
        # No write-ahead log: it needs shared memory, which network and read-only disks lack.
        self._db = sqlite3.connect(path, timeout=patience, isolation_level=None)
        self._db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._db.execute("PRAGMA synchronous = NORMAL")

    @property
    def has_tables(self) -> bool:
        return bool(self.one("SELECT 1 FROM sqlite_master"))

    def get(self, key: str) -> str | None:
        """Read a value from the `meta` table, which every cache has."""
        row = self.one("SELECT value FROM meta WHERE key = ?", key)
        return row[0] if row else None

    def set(self, key: str, value: str) -> None:
        self.run("REPLACE INTO meta VALUES (?, ?)", key, value)

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self._db.execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._db.executemany(sql, rows)

    def one(self, sql: str, *parameters: object) -> Row | None:
        """Return the first row of a query, if it has any."""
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
        """Turn the journal off for speed. After a failure, drop the database."""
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


class Cache:
    """The database `FOLDER/NAME-VERSION.sqlite`, or a private one wherever that cannot be used.

    With no folder, nothing is stored. `schema` is a script that creates the tables, and `patience`
    is how many seconds to wait for another process's lock.
    """

    def __init__(
        self, folder: str | None, name: str, version: str, schema: str, *, patience: float = 10
    ) -> None:
        self.path = os.path.join(folder, f"{name}-{version}.sqlite") if folder else ""
        self.fault: Exception | None = None
        """Why the file is not in use, if it should be."""
        self._name = name
        self._schema = _META + schema
        self._patience = patience
        self._store: Store | None = None
        self._may_discard = True

    @property
    def store(self) -> Store:
        """The database, opened at first use. Give any of the `FAULTS` it raises to `recover`."""
        while self._store is None:
            try:
                self._store = self._open_file() if self.path else self.create_private()
            except FAULTS as fault:
                self.recover(fault)
        return self._store

    def use(self, work: Callable[[Store], Answer]) -> Answer:
        """Run `work` on the database, and again after a repair if it fails."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return work(self.store)
            except FAULTS as fault:
                self.recover(fault)
        return work(self.store)

    def recover(self, fault: Exception) -> None:
        """Replace a damaged file, or go on in a private copy of one that cannot be written."""
        self.close()
        if self.fault or not self.path:
            if not _is_damage(fault):
                raise LorepipeError(
                    f"cannot keep even a temporary {self._name}; the disk may be full ({fault})"
                )
            self._store = self.create_private()
        elif _is_damage(fault) and self._may_discard:
            self._may_discard = False
            _remove(self.path)
        else:
            self.fault = fault
            self._store = self._copy_file()

    def create_private(self) -> Store:
        """Create an empty database with this cache's tables, which vanishes when it is closed."""
        store = Store()
        self._create_tables(store)
        return store

    def close(self) -> None:
        if self._store:
            self._store.close()
            self._store = None

    def _open_file(self) -> Store:
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        store = Store(self.path, patience=self._patience)
        try:
            if self._create_tables(store):
                self._remove_older_versions()
        except FAULTS:
            store.close()
            raise
        return store

    def _copy_file(self) -> Store:
        with suppress(*FAULTS), closing(Store(self.path, patience=self._patience)) as shared:
            copy = Store()
            shared.overwrite(copy)
            self._create_tables(copy)
            return copy
        return self.create_private()

    def _create_tables(self, store: Store) -> bool:
        """Create the tables unless they exist. Returns whether the database was new."""
        if store.has_tables:
            return False
        with store.transaction(write=True):
            if is_new := not store.has_tables:  # Another process may have been quicker.
                # Not `executescript`, which would end the transaction.
                for statement in self._schema.split(";\n"):
                    store.run(statement)
        return is_new

    def _remove_older_versions(self) -> None:
        """Delete other releases' files except the newest, which a running server may be using."""
        with suppress(OSError):
            caches = list_caches(os.path.dirname(self.path))
            named = (p for p in caches if os.path.basename(p).startswith(f"{self._name}-"))
            for path in sorted(set(named) - {self.path}, key=os.path.getmtime)[:-1]:
                _remove(path)


def fingerprint(*parts: str) -> str:
    """Return a checksum of the code that fills a cache, so no version number can be forgotten.

    `parts` are folders or files of the library, such as `history/symbols` or `shell.py`. The
    modules that every cache depends on are always covered.
    """
    sums = [checksum_part(part) for part in (*_BASE_CODE, *parts)]
    return f"{zlib.crc32(repr([lorepipe.__version__, *sums]).encode()):08x}"


@functools.cache
def checksum_part(part: str) -> int:
    """Return a checksum of one folder or file of the library, as this process first saw it."""
    checksum = 0
    for path in _list_files(part):
        with open(path, "rb", buffering=0) as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


def list_code(*parts: str) -> list[str]:
    """List the source files that `fingerprint` covers."""
    return [path for part in (*_BASE_CODE, *parts) for path in _list_files(part)]


def list_caches(folder: str) -> list[str]:
    """List the cache files in a folder, of any release."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [os.path.join(folder, name) for name in sorted(names) if name.endswith(".sqlite")]


def remove_caches(folder: str) -> None:
    """Delete every cache in a folder, with its journal and lock, and what was mined."""
    import shutil

    shutil.rmtree(os.path.join(folder, os.path.basename(State.MINED)), ignore_errors=True)
    for path in list_caches(folder):
        _remove(path)


def _list_files(part: str) -> list[str]:
    path = os.path.join(lorepipe.__path__[0], *part.split("/"))
    if part.endswith(".py"):
        return [path]
    return [f"{path}{os.sep}{name}" for name in sorted(os.listdir(path)) if name.endswith(".py")]


def _remove(path: str) -> None:
    for suffix in _SUFFIXES:
        with suppress(OSError):
            os.remove(path.removesuffix(".sqlite") + suffix)


def _is_damage(fault: Exception) -> bool:
    if isinstance(fault, sqlite3.OperationalError):
        # Locks, permissions and full disks have codes of their own. A missing table has none.
        return getattr(fault, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
    return isinstance(fault, sqlite3.DatabaseError | msgspec.DecodeError)
