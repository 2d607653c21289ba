"""The full-text index of records, in a cache beside the main index.

It holds just what one memory sees, so that no other branch sways a score, and is brought up to
date by the difference.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from hashlib import blake2b
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from lorepipe.cache import Cache, Row, Store, fingerprint
from lorepipe.english.terms import search_terms, spelling
from lorepipe.history.graph import NumberSpan, Reach
from lorepipe.history.index import INDEX_CODE, read_declaration
from lorepipe.history.memory import Memory
from lorepipe.history.view import View
from lorepipe.protocol.keys import ENUMS, split_ruling
from lorepipe.protocol.records import Declaration
from lorepipe.protocol.screen import screen
from lorepipe.wire import Record

Answer = TypeVar("Answer")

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

# Terms arrive stemmed and folded, so the tokenizer only has to split at spaces.
_SCHEMA = f"""
CREATE TABLE documents (id INTEGER PRIMARY KEY, time INTEGER, ref TEXT, identity TEXT, digest BLOB);
CREATE INDEX documents_by_digest ON documents (digest);
CREATE TABLE passages (
    document INTEGER, position INTEGER, key TEXT, field TEXT, spelling TEXT, text TEXT,
    PRIMARY KEY (document, position)
) WITHOUT ROWID;
CREATE VIRTUAL TABLE terms USING fts5 ({", ".join(FIELDS)}, tokenize = ascii);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (terms, row);
"""

_DOCUMENTS = "SELECT digest, id FROM documents"
_ADD_TERMS = f"INSERT INTO terms (rowid, {', '.join(FIELDS)}) VALUES (?{', ?' * len(FIELDS)})"


class Snapshot(msgspec.Struct, array_like=True):
    """Identifies the declarations that a view sees. It differs whenever they may."""

    basis: str
    """While this stays the same, the index only gains declarations."""
    newest: int
    spans: list[NumberSpan]

    @classmethod
    def of(cls, view: View, at: float | None) -> "Snapshot":
        basis = view.build, view.notes, at
        return cls(repr(basis), view.last_declaration_id(), view.reach.spans)

    @classmethod
    def read(cls, stamp: str | None) -> "Snapshot | None":
        try:
            return msgspec.json.decode(stamp or "", type=cls)
        except msgspec.DecodeError:
            return None

    @property
    def stamp(self) -> str:
        return msgspec.json.encode(self).decode()

    def commits_since(self, earlier: "Snapshot") -> list[NumberSpan]:
        """List the spans of commits that only one of the two snapshots reaches."""
        return Reach(self.spans).differing(Reach(earlier.spans))


class Passage(NamedTuple):
    """One searchable text of a record: its subject, a value, or half of a ruling."""

    key: str
    """In lower case. The subject has none."""
    field: str
    text: str

    def is_read(self, keys: Collection[str]) -> bool:
        return self.key in keys if keys else self.field != "label"

    @property
    def is_prose(self) -> bool:
        return self.field != "label" and self.key not in _NOT_PROSE


class Advancing(Protocol):
    def advance(self, steps: int) -> None: ...


Bar = Callable[[int], AbstractContextManager[Advancing | None]]
"""Opens a progress bar for this many steps."""


class Document(NamedTuple):
    """One declaration. Those of one record share an `identity`."""

    time: int
    ref: str
    identity: str


def list_passages(record: Record) -> list[Passage]:
    """List a record's passages. It must be screened, or a search could confirm a secret."""
    return [passage for passage in _split_passages(record) if passage.text]


def format_identity(record: Record) -> str:
    """Return what tells records apart, as text: an id, or else the ref and the commit."""
    return record.ref if record.id else f"{record.ref} {record.sha}"


def fields_of(keys: Collection[str]) -> list[str]:
    return sorted({field for key in keys for field in _list_fields(key)} or WEIGHTS)


def no_bar(total: int) -> AbstractContextManager[None]:
    return nullcontext()


class Corpus:
    """The full-text tables for one memory."""

    def __init__(self, memory: Memory, bar: Bar = no_bar) -> None:
        self._bar = bar
        self._memory = memory
        self.folder = memory.cache_folder

    def ask(self, question: Callable[[Store], Answer]) -> Answer:
        """Answer from tables that are up to date, and that nobody changes meanwhile."""
        stamp = self._memory.ask(lambda view: Snapshot.of(view, self._memory.at)).stamp

        def work(store: Store) -> Answer:
            with store.transaction():
                if store.get("stamp") == stamp:
                    return question(store)
            with store.transaction(write=True):
                self._update(store)
                return question(store)

        version = fingerprint(*INDEX_CODE, "search")
        with closing(Cache(self.folder, "search", version, _SCHEMA)) as cache:
            return cache.use(work)

    def prose(self, keys: Collection[str]) -> list[tuple[Document, Passage]]:
        query = """SELECT time, ref, identity, key, field, text
            FROM passages JOIN documents ON id = document ORDER BY document, position"""
        rows = self.ask(lambda store: store.run(query).fetchall())
        found = ((Document(*row[:3]), Passage(*row[3:])) for row in rows)
        return [(document, p) for document, p in found if p.is_prose and p.is_read(keys)]

    def _update(self, store: Store) -> None:
        snapshot = _fill(store, self._memory, Snapshot.read(store.get("stamp")), self._bar)
        store.set("stamp", snapshot.stamp)


def _list_fields(key: str) -> tuple[str, ...]:
    return _FIELDS_OF_KEY.get(key, ("other",))


def _split_passages(record: Record) -> Iterator[Passage]:
    yield Passage("", "subject", record.subject)
    if not record.id:
        yield Passage("record-id", "other", record.ref)
    for trailer in record.trailers:
        key = trailer.key.lower()
        texts = split_ruling(trailer.value) if key == "ruled-out" else (trailer.value,)
        for field, text in zip(_list_fields(key), texts, strict=True):
            yield Passage(key, field, text)


def _fill(store: Store, memory: Memory, earlier: Snapshot | None, bar: Bar) -> Snapshot:
    """Add and remove documents to match the memory. They are keyed by content, not by row."""

    def digest_of(body: bytes) -> bytes:
        return blake2b(body, digest_size=12).digest()

    def differences(view: View) -> tuple[Snapshot, list[int], dict[bytes, bytes]]:
        snapshot = Snapshot.of(view, memory.at)
        rows: Iterable[Row]
        if earlier and earlier.basis == snapshot.basis:
            rows = list(view.encoded_declarations(snapshot.commits_since(earlier), earlier.newest))
            digests = {digest_of(body) for _, _, body in rows}
            stored = dict(store.among(f"{_DOCUMENTS} WHERE digest IN ({{}})", digests))
        else:
            rows, stored = view.encoded_declarations(), dict(store.run(_DOCUMENTS))
        seen = {digest_of(body): body for number, time, body in rows if view.sees(number, time)}
        gone = [document for digest, document in stored.items() if digest not in seen]
        new = {digest: body for digest, body in seen.items() if digest not in stored}
        for body in new.values():
            read_declaration(body)  # A damaged index is repaired only inside `ask`.
        return snapshot, gone, new

    snapshot, gone, new = memory.ask(differences)
    for table, column in (("documents", "id"), ("passages", "document"), ("terms", "rowid")):
        store.among(f"DELETE FROM {table} WHERE {column} IN ({{}})", gone)
    with bar(len(new)) as progress:
        for digest, body in new.items():
            _add_document(store, digest, read_declaration(body))
            if progress:
                progress.advance(1)
    return snapshot


def _add_document(store: Store, digest: bytes, declared: Declaration) -> None:
    record = screen(
        Record(
            id=declared.id,
            ref=declared.ref,
            sha=declared.sha,
            subject=declared.subject,
            trailers=declared.trailers,
        )
    )
    row = declared.time, declared.ref, format_identity(record), digest
    document = store.run("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", *row).lastrowid
    fields: dict[str, list[str]] = {field: [] for field in FIELDS}
    rows = []
    for position, (key, field, text) in enumerate(list_passages(record)):
        fields[field] += search_terms(text)
        rows.append((document, position, key, field, spelling(text), text))
    store.run_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", rows)
    store.run(_ADD_TERMS, document, *map(" ".join, fields.values()))
