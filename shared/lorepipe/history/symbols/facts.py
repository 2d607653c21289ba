"""Caches what parsing has found, in a database beside the index."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from lorepipe.cache import Cache, Store, fingerprint
from lorepipe.history.index import INDEX_CODE
from lorepipe.history.memory import Memory
from lorepipe.wire import Record

Fact = TypeVar("Fact")
_SCHEMA = """
CREATE TABLE facts (key TEXT PRIMARY KEY, tip TEXT, value BLOB NOT NULL);
CREATE INDEX facts_by_tip ON facts (tip) WHERE tip IS NOT NULL;
"""
_FORGET_OLD_TIPS = """DELETE FROM facts WHERE tip IN (
    SELECT tip FROM facts WHERE tip IS NOT NULL
    GROUP BY tip ORDER BY max(rowid) DESC LIMIT -1 OFFSET 8
)"""
_PATIENCE = 0.25
_FACTS_A_WRITE = 500


class Facts:
    """Typed values by key. With no folder, nothing is stored."""

    def __init__(self, folder: str | None) -> None:
        version = fingerprint(*INDEX_CODE, "symbols", "history/symbols")
        self._cache = Cache(folder, "symbols", version, _SCHEMA, patience=_PATIENCE)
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
        self._cache.close()

    def _read(self, key: str) -> bytes | None:
        if key in self._unsaved:
            return self._unsaved[key][1]
        row = self._cache.use(lambda store: store.one("SELECT value FROM facts WHERE key = ?", key))
        return row[0] if row else None

    def _save(self) -> None:
        def write(store: Store) -> None:
            store.run("PRAGMA synchronous = OFF")  # A hook should not wait for the disk.
            with store.transaction(write=True):
                store.run_many("REPLACE INTO facts VALUES (?, ?, ?)", rows)
                store.run(_FORGET_OLD_TIPS)

        if rows := [(key, *fact) for key, fact in self._unsaved.items()]:
            self._cache.use(write)
            self._unsaved.clear()


def name_tip(memory: Memory) -> tuple[str, str]:
    """Return the tip's id, and a name for it that also changes with grafts and replacements.

    The id is empty while history is still being indexed.
    """
    tip = next(iter(memory.held(memory.tips[:1])), "")
    return tip, f"{tip}-{zlib.crc32(memory.index.shape.encode()):x}"


def checksum_records(memory: Memory, records: Sequence[Record]) -> str:
    """Return a key that changes whenever the declarations behind these records may have."""
    notes = memory.ask(lambda view: view.notes)
    listing = " ".join(f"{record.ref} {record.sha}" for record in records).encode()
    return f"{zlib.crc32(listing):x} {zlib.adler32(listing):x} {notes} {memory.at}"
