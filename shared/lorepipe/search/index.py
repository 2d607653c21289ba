"""A database beside the index. It may be deleted, damaged or read-only, and answers still come.

The full-text tables. They hold just what a memory sees, so no other branch sways a score.

Bringing the full-text tables to what a memory sees, by the difference.

Which declarations the full-text tables were filled from.

The parts of a record that a search reads, and how much each counts.

How long work is shown, without the library knowing of terminals.
"""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from hashlib import blake2b
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from lorepipe.english.terms import search_terms, spelling
from lorepipe.history.graph import Reach, Span
from lorepipe.history.index import code_fingerprint
from lorepipe.history.memory import Memory, View
from lorepipe.history.rulings import read_declaration
from lorepipe.history.store import Row, Store
from lorepipe.protocol.keys import ENUMS, split_ruling
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.screen import screen
from lorepipe.wire import Record

Answer = TypeVar("Answer")

_FAULTS = (sqlite3.Error, OSError)


def cache_folder(memory: Memory) -> str | None:
    """None where the index itself is private, as with `--no-index`."""
    return memory.index.folder if memory.index.store.path else None


def with_cache(path: str | None, work: Callable[[Store], Answer]) -> Answer:
    """Run `work` on the file, on a new one if that is damaged, or else on a private database."""
    if path:
        for _ in range(2):
            try:
                with closing(Store(path)) as store:
                    return work(store)
            except _FAULTS as fault:
                if not _is_damage(fault):
                    break
                _discard(path)
    with closing(Store()) as store:
        return work(store)


def _is_damage(fault: Exception) -> bool:
    if isinstance(fault, sqlite3.OperationalError):
        # Locks, permissions and full disks have codes of their own. A missing table has none.
        return getattr(fault, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return isinstance(fault, sqlite3.DatabaseError)


def _discard(path: str) -> None:
    for suffix in ("-journal", ""):
        with suppress(OSError):
            os.remove(path + suffix)


class Sight(msgspec.Struct, array_like=True):
    """Differs whenever the declarations that a view sees may."""

    basis: str
    """While this stays the same, the index only gains declarations."""
    newest: int
    spans: list[Span]

    @classmethod
    def of(cls, view: View, at: float | None) -> "Sight":
        basis = code_fingerprint(), view.build, view.store.get("notes"), at
        (newest,) = view.store.run("SELECT coalesce(max(id), 0) FROM declarations").fetchone()
        return cls(repr(basis), newest, view.reach.spans)

    @classmethod
    def read(cls, stamp: str | None) -> "Sight | None":
        try:
            return msgspec.json.decode(stamp or "", type=cls)
        except msgspec.DecodeError:
            return None

    @property
    def stamp(self) -> str:
        return msgspec.json.encode(self).decode()

    def commits_since(self, earlier: "Sight") -> list[Span]:
        """Those that came into sight, or left it."""
        return Reach(self.spans).differing(Reach(earlier.spans))


WEIGHTS = {"alternative": 4.0, "subject": 2.0, "caution": 1.5, "reason": 1.0, "other": 0.5}
"""By field. A `label`, such as `Blast: local`, is on most records: it is read only if asked for."""
FIELDS = (*WEIGHTS, "label")

_FIELDS_OF_KEY = {
    "ruled-out": ("alternative", "reason"),
    "limit": ("caution",),
    "warn": ("caution",),
    **{key.lower(): ("label",) for key in (*ENUMS, "Provenance", "CommitLore-Version")},
}
_NOT_PROSE = frozenset({"record-id", "follows", "supersedes", "expires", "evidence", "x-scope"})


class Passage(NamedTuple):
    key: str
    """In lower case. The subject has none."""
    field: str
    text: str

    def is_read(self, keys: Collection[str]) -> bool:
        return self.key in keys if keys else self.field != "label"

    @property
    def is_prose(self) -> bool:
        return self.field != "label" and self.key not in _NOT_PROSE


def passages(record: Record) -> list[Passage]:
    """The record must be screened, or a guess at a secret could be confirmed by searching."""
    return [passage for passage in _passages(record) if passage.text]


def identity(record: Record) -> str:
    """Only an id joins commits: equal words on two commits are two records with one ref."""
    return record.ref if record.id else f"{record.ref} {record.sha}"


def fields_of(keys: Collection[str]) -> list[str]:
    return sorted({field for key in keys for field in _fields(key)} or WEIGHTS)


def _fields(key: str) -> tuple[str, ...]:
    return _FIELDS_OF_KEY.get(key, ("other",))


def _passages(record: Record) -> Iterator[Passage]:
    yield Passage("", "subject", record.subject)
    if not record.id:
        yield Passage("record-id", "other", record.ref)
    for trailer in record.trailers:
        key = trailer.key.lower()
        texts = split_ruling(trailer.value) if key == "ruled-out" else (trailer.value,)
        for field, text in zip(_fields(key), texts, strict=True):
            yield Passage(key, field, text)


class Advancing(Protocol):
    def advance(self, steps: int) -> None: ...


Bar = Callable[[int], AbstractContextManager[Advancing | None]]
"""Opens a progress bar for this many steps."""


def no_bar(total: int) -> AbstractContextManager[None]:
    return nullcontext()


_FILE = "search-1.sqlite"  # Count up when the tables, the passages or their terms change.
_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID",
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY, time INTEGER, ref TEXT, identity TEXT, digest BLOB
    )""",
    "CREATE INDEX documents_by_digest ON documents (digest)",
    """CREATE TABLE passages (
        document INTEGER, position INTEGER, key TEXT, field TEXT, spelling TEXT, text TEXT,
        PRIMARY KEY (document, position)
    ) WITHOUT ROWID""",
    # Terms arrive stemmed and folded, so the tokenizer only has to split at spaces.
    f"CREATE VIRTUAL TABLE terms USING fts5 ({', '.join(FIELDS)}, tokenize = ascii)",
    "CREATE VIRTUAL TABLE vocabulary USING fts5vocab (terms, row)",
)


class Document(NamedTuple):
    """One declaration. Those of one record share an `identity`."""

    time: int
    ref: str
    identity: str


class Corpus:
    def __init__(self, memory: Memory, bar: Bar = no_bar) -> None:
        self._bar = bar
        self._memory = memory
        self.folder = cache_folder(memory)

    def ask(self, question: Callable[[Store], Answer]) -> Answer:
        """Answer from tables that are up to date, and that nobody changes meanwhile."""
        stamp = self._memory.ask(lambda view: Sight.of(view, self._memory.at)).stamp

        def work(store: Store) -> Answer:
            with store.transaction():
                if _exists(store) and store.get("stamp") == stamp:
                    return question(store)
            with store.transaction(write=True):
                self._update(store)
                return question(store)

        return with_cache(self.folder and os.path.join(self.folder, _FILE), work)

    def prose(self, keys: Collection[str]) -> list[tuple[Document, Passage]]:
        query = """SELECT time, ref, identity, key, field, text
            FROM passages JOIN documents ON id = document ORDER BY document, position"""
        rows = self.ask(lambda store: store.run(query).fetchall())
        found = ((Document(*row[:3]), Passage(*row[3:])) for row in rows)
        return [(document, p) for document, p in found if p.is_prose and p.is_read(keys)]

    def _update(self, store: Store) -> None:

        if not _exists(store):
            for statement in _SCHEMA:
                store.run(statement)
        sight = fill(store, self._memory, Sight.read(store.get("stamp")), self._bar)
        store.set("stamp", sight.stamp)


def _exists(store: Store) -> bool:
    return bool(store.one("SELECT 1 FROM sqlite_master"))


_DOCUMENTS = "SELECT digest, id FROM documents"
_BODIES = "SELECT number, time, body FROM declarations"
_OF_COMMITS = f"{_BODIES} WHERE sha IN (SELECT sha FROM commits WHERE number >= ? AND number < ?)"
_ADD_TERMS = f"INSERT INTO terms (rowid, {', '.join(FIELDS)}) VALUES (?{', ?' * len(FIELDS)})"


def fill(store: Store, memory: Memory, earlier: Sight | None, bar: Bar) -> Sight:
    """Documents are known by their content, so they outlast a rebuild of the index."""
    salt = code_fingerprint().encode()  # Another release may screen or stem in another way.

    def digest_of(body: bytes) -> bytes:
        return blake2b(body, digest_size=12, salt=salt).digest()

    def differences(view: View) -> tuple[Sight, list[int], dict[bytes, bytes]]:
        sight = Sight.of(view, memory.at)
        rows: Iterable[Row]
        if earlier and earlier.basis == sight.basis:
            rows = list(_since(view, sight, earlier))
            digests = {digest_of(body) for _, _, body in rows}
            stored = dict(store.among(f"{_DOCUMENTS} WHERE digest IN ({{}})", digests))
        else:
            rows, stored = view.store.run(_BODIES), dict(store.run(_DOCUMENTS))
        seen = {digest_of(body): body for number, time, body in rows if view.sees(number, time)}
        gone = [document for digest, document in stored.items() if digest not in seen]
        new = {digest: body for digest, body in seen.items() if digest not in stored}
        for body in new.values():
            read_declaration(body)  # Only here is damage healed. Kept, they would fill memory.
        return sight, gone, new

    sight, gone, new = memory.ask(differences)
    for table, column in (("documents", "id"), ("passages", "document"), ("terms", "rowid")):
        store.among(f"DELETE FROM {table} WHERE {column} IN ({{}})", gone)
    with bar(len(new)) as progress:
        for digest, body in new.items():
            _add(store, digest, read_declaration(body))
            if progress:
                progress.advance(1)
    return sight


def _since(view: View, sight: Sight, earlier: Sight) -> Iterator[Row]:
    """All that can differ after a commit, an amend or a switch."""
    for span in sight.commits_since(earlier):
        yield from view.store.run(_OF_COMMITS, *span)
    yield from view.store.run(f"{_BODIES} WHERE id > ?", earlier.newest)


def _add(store: Store, digest: bytes, declared: Declaration) -> None:
    record = screen(
        Record(
            id=declared.id,
            ref=declared.ref,
            sha=declared.sha,
            subject=declared.subject,
            trailers=declared.trailers,
        )
    )
    row = declared.time, declared.ref, identity(record), digest
    document = store.run("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", *row).lastrowid
    fields: dict[str, list[str]] = {field: [] for field in FIELDS}
    rows = []
    for position, (key, field, text) in enumerate(passages(record)):
        fields[field] += search_terms(text)
        rows.append((document, position, key, field, spelling(text), text))
    store.run_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", rows)
    store.run(_ADD_TERMS, document, *map(" ".join, fields.values()))
