"""Records that a file inherits from one that was split up, which would else be told nowhere.

The index says whether a file came of a split, so that any other file costs no parsing.
"""

from collections.abc import Sequence

from lorepipe.history.memory import Memory
from lorepipe.history.view import View
from lorepipe.wire import Record

_MOST_DELETED = 20  # More in one commit is a sweep, and no split.
_CREATED = "SELECT number FROM events WHERE kind = 'gained' AND path IN ({})"
_DELETED = "SELECT path FROM events WHERE kind = 'lost' AND number = ? LIMIT ?"


def with_inherited(
    memory: Memory, paths: Sequence[str], *, budget: float | None = None
) -> list[Record]:
    """The records of `paths`, newest first. `budget` is the most seconds to spend on parsing."""
    records = memory.for_paths(paths)
    if not (deleted := memory.ask(lambda view: _deleted_for(view, paths))):
        return records
    own = {(record.ref, record.sha) for record in records}
    others = [r for r in memory.for_paths(sorted(deleted)) if (r.ref, r.sha) not in own]
    if not others:
        return records
    from lorepipe.history.symbols.queries import arrived

    records += arrived(memory, others, paths, budget=budget)
    return sorted(records, key=lambda record: record.committed_at or "", reverse=True)


def _deleted_for(view: View, paths: Sequence[str]) -> set[str]:
    """The files deleted by the commits that created these, under any name."""
    files = [path for path in paths if view.store.among(_CREATED, [path])]
    deleted: set[str] = set()
    for (number,) in view.store.among(_CREATED, view.renames.former_names(files)):
        if number in view.reach:
            rows = view.store.run(_DELETED, number, _MOST_DELETED + 1).fetchall()
            if len(rows) <= _MOST_DELETED:
                deleted.update(path for (path,) in rows)
    return deleted
