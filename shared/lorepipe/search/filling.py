"""Bringing the full-text tables to what a memory sees, by the difference."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from lorepipe.history.facts import read_declaration
from lorepipe.history.index import code_fingerprint
from lorepipe.history.memory import Memory
from lorepipe.history.store import Row, Store
from lorepipe.history.view import View
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.screening import screen
from lorepipe.search.analysis import spelling, terms
from lorepipe.search.passages import FIELDS, identity, passages
from lorepipe.search.progress import Bar
from lorepipe.search.sight import Sight
from lorepipe.wire import Record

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
        fields[field] += terms(text)
        rows.append((document, position, key, field, spelling(text), text))
    store.run_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", rows)
    store.run(_ADD_TERMS, document, *map(" ".join, fields.values()))
