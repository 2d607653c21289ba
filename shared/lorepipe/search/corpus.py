"""The full-text tables. They hold just what a memory sees, so no other branch sways a score."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

from lorepipe.history.memory import Memory
from lorepipe.history.store import Store
from lorepipe.search.cache import cache_folder, with_cache
from lorepipe.search.passages import FIELDS, Passage
from lorepipe.search.progress import Bar, no_bar
from lorepipe.search.sight import Sight

Answer = TypeVar("Answer")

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
        from lorepipe.search.filling import fill

        if not _exists(store):
            for statement in _SCHEMA:
                store.run(statement)
        sight = fill(store, self._memory, Sight.read(store.get("stamp")), self._bar)
        store.set("stamp", sight.stamp)


def _exists(store: Store) -> bool:
    return bool(store.one("SELECT 1 FROM sqlite_master"))
