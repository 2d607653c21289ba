"""Records in the order of some commits."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from lorepipe.history.memory import Memory
from lorepipe.history.view import View
from lorepipe.protocol.screening import screen_all
from lorepipe.wire import Record

_Identity = tuple[str, str | None]


def logged(memory: Memory, commits: Iterable[list[str]], paths: Sequence[str]) -> Iterator[Record]:
    """Each record once, at the first of `commits` to declare it. `paths`, if any, narrow them."""
    names = [name for path in paths for name in memory.spellings(path)]
    wanted = set(map(_identity, memory.ask(lambda view: view.for_paths(names)))) if names else None
    seen: set[_Identity] = set()
    for shas in commits:
        found = memory.ask(partial(_declared, shas, wanted))
        yield from screen_all([record for key, record in found.items() if key not in seen])
        seen.update(found)
        if seen == wanted:
            return


def _declared(
    shas: list[str], wanted: set[_Identity] | None, view: View
) -> dict[_Identity, Record]:
    place = {sha: position for position, sha in enumerate(shas)}
    declarations = sorted(view.declared_by(shas), key=lambda declared: place[declared.sha or ""])
    keys = [(d.ref, None if d.id else d.sha) for d in declarations]
    keys = [key for key in keys if wanted is None or key in wanted]
    records = {_identity(record): record for record in view.by_refs({ref for ref, _ in keys})}
    return {key: records[key] for key in keys if key in records}


def _identity(record: Record) -> _Identity:
    """Only an id joins commits."""
    return record.ref, None if record.id else record.sha
