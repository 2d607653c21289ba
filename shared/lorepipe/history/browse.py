"""Browsing records: in the order of a log, along their links, and those that no longer hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import msgspec

from lorepipe.errors import LINE_LIMIT
from lorepipe.history.memory import Identity, Memory, identity
from lorepipe.history.query import records_for_paths
from lorepipe.history.view import View
from lorepipe.protocol.fold import only_retires, referred_to
from lorepipe.protocol.keys import ENUMS, REFERENCE_KEYS
from lorepipe.protocol.screen import screen_all, shown
from lorepipe.protocol.values import parse_scope
from lorepipe.wire import Citation, Link, Record, Story, Violation

MAX_LINKS = 20
"""The longest chain shown. With no limit, a long chain would cost the square of its length."""
_HIDING_GAPS = ("shallow-clone", "notes-unfetched", "index-unfinished")
_LEAST_CERTAIN_FIRST = {value: rank for rank, value in enumerate(reversed(ENUMS["Certainty"]))}
_REVERTS = "SELECT number FROM reverts WHERE target = (SELECT number FROM commits WHERE sha = ?)"
_LOSSES = "SELECT path, number FROM events WHERE kind = 'lost' AND path IN ({})"


def list_in_log_order(
    memory: Memory, commits: Iterable[list[str]], paths: Sequence[str]
) -> Iterator[Record]:
    """Yield each record once, at the first of `commits` to declare it, narrowed by any `paths`."""
    wanted = None
    if paths:
        # Screening withholds a harmful id, so those are known only to the unscreened view.
        names = [name for path in paths for name in memory.spellings(path)]
        own = memory.ask(lambda view: view.for_paths(names))
        moved = [record for record in records_for_paths(memory, paths) if record.symbols]
        wanted = set(map(identity, own + moved))
    seen: set[Identity] = set()
    for shas in commits:
        found = memory.ask(partial(_declared, shas, wanted))
        yield from screen_all([record for key, record in found.items() if key not in seen])
        seen.update(found)
        if seen == wanted:
            return


def build_story(memory: Memory, record: Record) -> Story:
    """Collect what surrounds a record: its commits, its links, and what its evidence cites."""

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


def attach_chains(memory: Memory, records: Sequence[Record]) -> None:
    """Fill in each record's `chain`, nearest first."""
    known = {record.ref: record for record in records}
    followers = frontier = [record for record in records if record.values("Follows")]
    for _ in range(MAX_LINKS):
        if not (wanted := {ref for r in frontier for ref in r.values("Follows")} - known.keys()):
            break
        frontier = memory.by_refs(wanted)
        known |= {record.ref: record for record in frontier}
    for record in followers:
        links = [build_link(ref, known.get(ref)) for ref in _followed(record, known)]
        record.chain = _fit_in_a_line(links)


def build_link(ref: str, record: Record | None) -> Link:
    """Summarise a record for another's chain. `record` is None if history does not hold it."""
    if record is None:
        return Link(ref)
    return Link(ref, record.sha, record.subject, record.trailers, record.lifecycle, record.trust)


def select_stale(records: Sequence[Record]) -> list[Record]:
    """Return the retired and flagged records, least certain first."""
    stale = (r for r in records if r.lifecycle != "active" or r.flags not in ([], ["recovered"]))
    return sorted((r for r in stale if not only_retires(r.trailers)), key=_certainty)


def check_references(records: Sequence[Record], memory: Memory) -> Iterator[Violation]:
    """Yield the references that lead nowhere, unless a gap may hide a target."""
    if not any(gap.reason in _HIDING_GAPS for gap in memory.gaps):
        wanted = {ref for record in records for ref in referred_to(record)}
        found = memory.refs_among(wanted)
        yield from find_dangling_references(records, found | memory.find_mined_refs(wanted - found))


def find_dangling_references(records: Sequence[Record], refs: set[str]) -> Iterator[Violation]:
    """Yield a violation for each reference that is not among `refs`."""
    for record in records:
        for trailer in record.trailers:
            if trailer.key in REFERENCE_KEYS and trailer.value not in refs:
                yield Violation(
                    key=trailer.key,
                    value=trailer.value,
                    rule="dangling-ref",
                    got=trailer.value,
                    want="the id of a record in this history",
                    fix=f"{record.ref} refers to it; restore that record as a note on its commit",
                    sha=record.sha,
                )


def _declared(shas: list[str], wanted: set[Identity] | None, view: View) -> dict[Identity, Record]:
    place = {sha: position for position, sha in enumerate(shas)}
    declarations = sorted(view.declared_by(shas), key=lambda declared: place[declared.sha or ""])
    if wanted is not None:
        declarations = [d for d in declarations if identity(d) in wanted or (d.ref, None) in wanted]
    records = {identity(record): record for record in view.by_refs({d.ref for d in declarations})}
    # A record that had no id may have been given its ref as one since.
    keys = (key for d in declarations for key in (identity(d), (d.ref, None)))
    return {key: records[key] for key in keys if key in records}


def _walk(
    memory: Memory, start: Record, step: Callable[[list[Record]], Iterable[str]]
) -> list[Link]:
    """Follow links from a record, breadth first, for at most `MAX_LINKS` steps."""
    links = {start.ref: build_link(start.ref, start)}
    frontier = [start]
    for _ in range(MAX_LINKS):
        if not (refs := [ref for ref in step(frontier) if ref not in links]):
            break
        frontier = memory.by_refs(refs)
        found = {record.ref: record for record in frontier}
        links |= {ref: build_link(ref, found.get(ref)) for ref in refs}
    return _fit_in_a_line([link for link in links.values() if link.ref == shown(link.ref)][1:])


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
    """Sort commits by their count of ancestors, which no rebuild of the index changes."""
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


def _fit_in_a_line(links: list[Link]) -> list[Link]:
    """Leave out the trailers of far links once they would keep the next tool from reading."""
    room = LINE_LIMIT.size // 8
    for link in links:
        if (room := room - len(msgspec.json.encode(link))) < 0:
            link.trailers = []
    return links


def _followed(record: Record, known: dict[str, Record]) -> list[str]:
    refs = [record.ref]
    for ref in refs:
        if len(refs) > MAX_LINKS:
            break
        if current := record if ref == record.ref else known.get(ref):
            refs += [new for new in dict.fromkeys(current.values("Follows")) if new not in refs]
    return refs[1 : MAX_LINKS + 1]


def _certainty(record: Record) -> int:
    stated = record.values("Certainty")
    return _LEAST_CERTAIN_FIRST.get(stated[-1] if stated else "", len(_LEAST_CERTAIN_FIRST))
