"""What surrounds one record: those before and after it, its evidence, and what ended it."""

from collections.abc import Callable, Iterable

from lorepipe.history.chains import MAX_LINKS, link_to
from lorepipe.history.memory import Memory
from lorepipe.history.view import View
from lorepipe.protocol.scope import parse_scope
from lorepipe.protocol.screening import shown
from lorepipe.wire import Citation, Link, Record, Story

_REVERTS = "SELECT number FROM reverts WHERE target = (SELECT number FROM commits WHERE sha = ?)"
_LOSSES = "SELECT path, number FROM events WHERE kind = 'lost' AND path IN ({})"


def story_of(memory: Memory, record: Record) -> Story:
    def superseded(records: list[Record]) -> Iterable[str]:
        return (ref for each in records for ref in each.values("Supersedes"))

    def successors(records: list[Record]) -> Iterable[str]:
        return (each.superseded_by for each in records if each.superseded_by)

    def followers(records: list[Record]) -> Iterable[str]:
        refs = [each.ref for each in records]
        return sorted(memory.ask(lambda view: view.refs_naming("Follows", refs)))

    return Story(
        record_id=record.ref,
        declared_by=memory.ask(lambda view: _declaring(view, record)),
        reverted_by=memory.ask(lambda view: _reverting(view, record)),
        removed_by=memory.ask(lambda view: _removing(view, record)),
        supersedes=_walk(memory, record, superseded),
        successors=_walk(memory, record, successors),
        followers=_walk(memory, record, followers),
        evidence=memory.ask(
            lambda view: [_cite(view, record, v) for v in record.values("Evidence")]
        ),
    )


def _walk(
    memory: Memory, start: Record, step: Callable[[list[Record]], Iterable[str]]
) -> list[Link]:
    """Breadth first, for at most `MAX_LINKS` steps."""
    links = {start.ref: link_to(start.ref, start)}
    frontier = [start]
    for _ in range(MAX_LINKS):
        if not (refs := [ref for ref in step(frontier) if ref not in links]):
            break
        frontier = memory.by_refs(refs)
        found = {record.ref: record for record in frontier}
        links |= {ref: link_to(ref, found.get(ref)) for ref in refs}
    return [link for link in links.values() if link.ref == shown(link.ref)][1:]


def _declaring(view: View, record: Record) -> list[str]:
    shas = {d.sha or "" for d in view.declarations([record.id])} if record.id else set()
    return _oldest_first(view, view.graph.numbers(shas | {record.sha or ""}).values())


def _reverting(view: View, record: Record) -> list[str]:
    if "reverted" not in record.flags:
        return []
    rows = view.store.run(_REVERTS, bytes.fromhex(record.sha or ""))
    return _oldest_first(view, [number for (number,) in rows])


def _removing(view: View, record: Record) -> list[str]:
    if "orphaned" not in record.flags:
        return []
    losses: dict[str, list[int]] = {}
    for path, number in view.store.among(_LOSSES, record.paths):
        if number in view.reach:
            losses.setdefault(path, []).append(number)
    precedes = view.graph.precedes
    last = (n for each in losses.values() for n in each if not any(precedes(n, m) for m in each))
    return _oldest_first(view, last)


def _oldest_first(view: View, numbers: Iterable[int]) -> list[str]:
    """Numbers differ between builds of the index, but a commit's count of ancestors does not."""
    query = "SELECT number, sha FROM commits WHERE number IN ({})"
    rows = view.store.among(query, {number for number in numbers if number in view.reach})
    return [sha.hex() for _, sha in sorted((len(view.graph.ancestors(n)), sha) for n, sha in rows)]


def _cite(view: View, record: Record, value: str) -> Citation:
    if "://" in value:
        return Citation(value, "url")
    path = parse_scope(value)[0]
    file, _, lines = path.rpartition(":")
    (number,) = view.graph.numbers([record.sha or ""]).values()
    for cited in [path, file] if file and lines.replace("-", "").isdigit() else [path]:
        names = view.renames.follow(cited, number)
        if held := names - view.orphans.gone(names):
            return Citation(value, "present" if cited in held else "renamed", shown(min(held)))
    return Citation(value, "missing")
