"""Bringing the full-text tables to what a memory sees, by the difference."""

from hashlib import blake2b

from lorepipe.history.facts import read_declaration
from lorepipe.history.index import code_fingerprint
from lorepipe.history.memory import Memory
from lorepipe.history.store import Store
from lorepipe.history.view import View
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.screening import screen
from lorepipe.search.analysis import spelling, terms
from lorepipe.search.passages import FIELDS, identity, passages
from lorepipe.search.progress import Bar
from lorepipe.wire import Record

_ADD_TERMS = f"INSERT INTO terms (rowid, {', '.join(FIELDS)}) VALUES (?{', ?' * len(FIELDS)})"


def fill(store: Store, memory: Memory, bar: Bar) -> None:
    """Documents are known by their content, so they outlast a rebuild of the index."""
    stored = dict(store.run("SELECT digest, id FROM documents"))
    salt = code_fingerprint().encode()  # Another release may screen or stem in another way.

    def differences(view: View) -> tuple[list[int], dict[bytes, Declaration]]:
        rows = view.store.run("SELECT number, time, body FROM declarations")
        seen = {
            blake2b(body, digest_size=12, salt=salt).digest(): body
            for number, time, body in rows
            if number in view.reach and (memory.at is None or time <= memory.at)
        }
        gone = [document for digest, document in stored.items() if digest not in seen]
        return gone, {d: read_declaration(body) for d, body in seen.items() if d not in stored}

    gone, new = memory.ask(differences)
    for table, column in (("documents", "id"), ("passages", "document"), ("terms", "rowid")):
        store.among(f"DELETE FROM {table} WHERE {column} IN ({{}})", gone)
    with bar(len(new)) as progress:
        for digest, declared in new.items():
            _add(store, digest, declared)
            if progress:
                progress.advance(1)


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
