"""Declarations as the index stores them."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import astuple

from lorepipe.history import concordance
from lorepipe.history.store import Row, Store
from lorepipe.protocol.declaration import Declaration
from lorepipe.protocol.rulings import rulings_in

_HANDLE_KEYS = frozenset({"Supersedes", "Follows", "Expires", "X-Forbid"})
_RULINGS = f"SELECT {concordance.COLUMNS} FROM rulings"
_ADD_RULING = """INSERT OR IGNORE INTO rulings VALUES (
    NULL, ?, ?, ?, ?, ?, ?, ?, ?, EXISTS (SELECT 1 FROM rulings WHERE (ref, alternative) = (?4, ?5))
)"""

read_declaration = msgspec.msgpack.Decoder(Declaration).decode


def add_declarations(store: Store, numbered: Iterable[tuple[int, Declaration]]) -> None:
    (last,) = store.run("SELECT coalesce(max(id), 0) FROM declarations").fetchone()
    rows, handles, rulings = [], [], []
    for row_id, (number, declared) in enumerate(numbered, last + 1):
        sha = bytes.fromhex(declared.sha or "")
        columns = sha, number, declared.time, declared.source, declared.ref, bool(declared.id)
        rows.append((row_id, *columns, msgspec.msgpack.encode(declared)))
        handles += [(kind, name, row_id) for kind, name in _handles(declared)]
        for ruling in rulings_in(declared.ref, declared.trailers):
            rulings.append((row_id, number, declared.time, *astuple(ruling)))
    store.run_many("INSERT INTO declarations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    store.run_many("INSERT OR IGNORE INTO handles VALUES (?, ?, ?)", handles)
    _add_rulings(store, rulings)


def remove_note(store: Store, sha: bytes) -> None:
    where = "WHERE sha = ? AND source = 'note'"
    notes = store.run(f"SELECT id, number, body FROM declarations {where}", sha).fetchall()
    for row_id, commit, body in notes:
        handles = ((*handle, row_id) for handle in _handles(read_declaration(body)))
        store.run_many("DELETE FROM handles WHERE (kind, name, declaration) = (?, ?, ?)", handles)
        own = "WHERE number = ? AND declaration = ?"
        concordance.toggle(store, store.run(f"{_RULINGS} {own}", commit, row_id))
        store.run(f"DELETE FROM rulings {own}", commit, row_id)
    store.run(f"DELETE FROM declarations {where}", sha)
    number = "(SELECT number FROM commits WHERE sha = ?)"
    store.run(f"DELETE FROM gaps WHERE source = 'note' AND number = {number}", sha)


def message_declarations(store: Store, sha: bytes) -> list[Declaration]:
    query = "SELECT body FROM declarations WHERE sha = ? AND source = 'commit' ORDER BY id"
    return [read_declaration(body) for (body,) in store.run(query, sha)]


def _add_rulings(store: Store, rows: list[Row]) -> None:
    (last,) = store.run("SELECT coalesce(max(id), 0) FROM rulings").fetchone()
    store.run_many(_ADD_RULING, rows)
    concordance.toggle(store, store.run(f"{_RULINGS} WHERE id > ?", last))


def _handles(declaration: Declaration) -> Iterator[tuple[str, str]]:
    yield from (("path", path) for path in declaration.paths)
    yield from ((t.key, t.value) for t in declaration.trailers if t.key in _HANDLE_KEYS)
