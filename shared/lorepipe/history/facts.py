"""Declarations as the index stores them."""

from collections.abc import Iterable, Iterator

import msgspec

from lorepipe.history.store import Store
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.vocabulary import values

read_declaration = msgspec.msgpack.Decoder(Declaration).decode


def add_declarations(store: Store, numbered: Iterable[tuple[int, Declaration]]) -> None:
    insert = "INSERT INTO declarations VALUES (NULL, ?, ?, ?, ?, ?, ?)"
    handles = []
    for number, declared in numbered:
        columns = number, declared.time, declared.source, declared.ref, bool(declared.id)
        row = store.run(insert, *columns, msgspec.msgpack.encode(declared))
        handles += [(kind, name, row.lastrowid) for kind, name in _handles(declared)]
    store.run_many("INSERT OR IGNORE INTO handles VALUES (?, ?, ?)", handles)


def remove_note(store: Store, number: int) -> None:
    where = "WHERE number = ? AND source = 'note'"
    for row_id, body in store.run(f"SELECT id, body FROM declarations {where}", number).fetchall():
        handles = ((*handle, row_id) for handle in _handles(read_declaration(body)))
        store.run_many("DELETE FROM handles WHERE (kind, name, declaration) = (?, ?, ?)", handles)
    store.run(f"DELETE FROM declarations {where}", number)
    store.run(f"DELETE FROM gaps {where}", number)


def message_declarations(store: Store, number: int) -> list[Declaration]:
    query = "SELECT body FROM declarations WHERE number = ? AND source = 'commit' ORDER BY id"
    return [read_declaration(body) for (body,) in store.run(query, number)]


def _handles(declaration: Declaration) -> Iterator[tuple[str, str]]:
    yield from (("path", path) for path in declaration.paths)
    yield from (("supersedes", ref) for ref in values(declaration.trailers, "Supersedes"))
