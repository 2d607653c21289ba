"""Caches what parsing has found, in a database beside the index. A fault in it is only a miss."""

import functools
import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from lorepipe.history.index import code_fingerprint
from lorepipe.history.memory import Memory
from lorepipe.wire import Record

Fact = TypeVar("Fact")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, tip TEXT, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS facts_by_tip ON facts (tip) WHERE tip IS NOT NULL;
"""
_FORGET_OLD_TIPS = """DELETE FROM facts WHERE tip IN (
    SELECT tip FROM facts WHERE tip IS NOT NULL
    GROUP BY tip ORDER BY max(rowid) DESC LIMIT -1 OFFSET 8
)"""
_PATIENCE = 0.05
_FACTS_A_WRITE = 500


class Facts:
    """Typed values by key. With no folder, nothing is stored."""

    def __init__(self, folder: str | None) -> None:
        self._path = folder and os.path.join(folder, f"symbols-{_fingerprint()}.sqlite")
        self._db: sqlite3.Connection | None = None
        self._unsaved: dict[str, tuple[str | None, bytes]] = {}

    def get(self, key: str, kind: type[Fact]) -> Fact | None:
        if (stored := self._read(key)) is not None:
            with suppress(msgspec.DecodeError, TypeError):
                return msgspec.msgpack.decode(stored, type=kind)
        return None

    def put(self, key: str, fact: object, *, tip: str | None = None) -> None:
        """Store a fact. One that is tied to a `tip` is dropped after a few newer tips."""
        self._unsaved[key] = tip, msgspec.msgpack.encode(fact)
        if len(self._unsaved) >= _FACTS_A_WRITE:
            self._save()

    def recall(
        self, key: str, kind: type[Fact], find: Callable[[], Fact], *, tip: str | None = None
    ) -> Fact:
        """Return the stored fact, or else call `find` and store its result."""
        if (fact := self.get(key, kind)) is None:
            fact = find()
            self.put(key, fact, tip=tip)
        return fact

    def close(self) -> None:
        self._save()
        if self._db:
            self._db.close()

    def _read(self, key: str) -> bytes | None:
        if key in self._unsaved:
            return self._unsaved[key][1]
        try:
            if db := self._open():
                row = db.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
                return row[0] if row else None
        except sqlite3.Error as fault:
            self._recover(fault)
        return None

    def _save(self) -> None:
        rows = [(key, *fact) for key, fact in self._unsaved.items()]
        self._unsaved.clear()
        try:
            if rows and (db := self._open()):
                with db:
                    db.executemany("REPLACE INTO facts VALUES (?, ?, ?)", rows)
                    db.execute(_FORGET_OLD_TIPS)
        except sqlite3.Error as fault:
            self._recover(fault)

    def _open(self) -> sqlite3.Connection | None:
        if self._path and not self._db:
            if not os.path.exists(self._path):
                _remove_older_caches(os.path.dirname(self._path))
            self._db = sqlite3.connect(self._path, timeout=_PATIENCE)
            self._db.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
        return self._db

    def _recover(self, fault: sqlite3.Error) -> None:
        """Do without it for this run. A damaged file makes way for the next run's."""
        code = getattr(fault, "sqlite_errorcode", 0) & 0xFF
        if self._db:
            self._db.close()
        if self._path and code in (
            sqlite3.SQLITE_ERROR,
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_NOTADB,
        ):
            with suppress(OSError):
                os.remove(self._path)
        self._path = self._db = None


def name_tip(memory: Memory) -> tuple[str, str]:
    """Return the tip's id, and a name for it that also changes with grafts and replacements.

    The id is empty while history is still being indexed.
    """
    tip = next(iter(memory.held(memory.tips[:1])), "")
    shape = memory.ask(lambda view: view.store.shape) or ""
    return tip, f"{tip}-{zlib.crc32(shape.encode()):x}"


def checksum_records(memory: Memory, records: Sequence[Record]) -> str:
    """Return a key that changes whenever the declarations behind these records may have."""
    notes = memory.ask(lambda view: view.store.get("notes"))
    listing = " ".join(f"{record.ref} {record.sha}" for record in records).encode()
    return f"{zlib.crc32(listing):x} {zlib.adler32(listing):x} {notes} {memory.at}"


def _remove_older_caches(folder: str) -> None:
    """Those of other releases, but for the newest: a running server may still be using it."""
    with suppress(OSError):
        names = (n for n in os.listdir(folder) if n.startswith("symbols-") and n.endswith("sqlite"))
        for path in sorted((os.path.join(folder, n) for n in names), key=os.path.getmtime)[:-1]:
            os.remove(path)


@functools.cache
def _fingerprint() -> str:
    """Like the index, the cache is named after the code that fills it."""
    return code_fingerprint("symbols", "history/symbols")
