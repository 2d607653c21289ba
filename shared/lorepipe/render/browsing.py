"""The log, one record's story, the tiers and the constraints, as text."""

from collections.abc import Iterable, Iterator

from lorepipe.printable import counted
from lorepipe.render.terminal import KEY_STYLES, Brush, Style, plain
from lorepipe.wire import Citation, Constraint, Line, Link, Record, Story, Tiers

_FILES_IN_A_LOG = 5


def rows(line: Line, brush: Brush) -> Iterator[str]:
    match line:
        case Story():
            yield from _story(line, brush)
        case Tiers():
            yield from _tiers(line, brush)
        case Constraint():
            yield f"  - {plain(line.text)}  {brush(f'{line.path}:{line.line}', 'dim')}"


def oneline(record: Record, brush: Brush) -> Iterator[str]:
    names = brush((record.sha or "")[:8], "dim"), brush(record.ref, "yellow")
    yield " ".join(filter(None, [*names, _marks(record, brush), plain(record.subject)]))


def entry(record: Record, brush: Brush, *, whole: bool = False) -> Iterator[str]:
    """A record laid out as git lays out a commit. `whole` lists every file, and the chain."""
    yield f"{brush(f'record {record.ref}', 'yellow')} {_marks(record, brush)}".rstrip()
    yield f"Commit: {plain(record.sha or '')}{' (note)' if record.source == 'note' else ''}"
    yield f"Author: {plain(record.author or '')}"
    yield f"Date:   {plain(record.committed_at or '').replace('T', ' ').replace('Z', ' UTC')}"
    if whole:
        yield f"Fate:   {plain(_fate(record))}"
        yield f"Trust:  {record.trust}"
    yield ""
    if record.subject:
        yield from (f"    {brush(record.subject, 'bold')}", "")
    if record.trust == "blocked":
        yield f"    {brush('Its content is withheld.', 'red')}"
    for trailer in record.trailers:
        if trailer.key != "Record-Id":
            key = brush(f"{trailer.key}:", KEY_STYLES.get(trailer.key, "dim"))
            yield f"    {key} {plain(trailer.value)}"
    if whole:
        yield ""
        yield from _section("Files", map(plain, record.paths), brush)
        yield from _links("Follows", record.chain, brush)
        return
    if record.paths:
        more = len(record.paths) - _FILES_IN_A_LOG
        names = ", ".join(path or "." for path in record.paths[:_FILES_IN_A_LOG])
        yield "    " + brush(f"in {names}" + (f" and {more} more" if more > 0 else ""), "dim")
    yield ""


def limits(record: Record, brush: Brush) -> Iterator[str]:
    origin = f"{brush(record.ref, 'yellow')} {_marks(record, brush)}".rstrip()
    for limit in ["[withheld]"] if record.trust == "blocked" else record.values("Limit"):
        yield f"  - {plain(limit)}  {origin}"


def _marks(record: Record, brush: Brush) -> str:
    """Whatever sets a record apart from an active claim on trunk."""
    marks = [_lifecycle(record), record.trust, *record.flags]
    marks += ["branch only"] if record.tier == "branch" else []
    notable = [mark for mark in marks if mark not in ("active", "claim")]
    return brush(f"({', '.join(notable)})", "cyan") if notable else ""


def _lifecycle(record: Record) -> str:
    return f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle


def _fate(record: Record) -> str:
    fate = _lifecycle(record)
    if record.lifecycle != "superseded" and (expiry := record.values("Expires")):
        fate += f" {'after' if record.lifecycle == 'expired' else 'until'} {expiry[-1]}"
    meanings = {"reverted": "its commit was reverted", "orphaned": "its files are gone"}
    places = {"branch": ["on this branch only"], "trunk": ["on trunk"], None: []}
    return "; ".join([fate, *filter(None, map(meanings.get, record.flags)), *places[record.tier]])


def _story(story: Story, brush: Brush) -> Iterator[str]:
    yield from _links("Followed by", story.followers, brush)
    yield from _links("Supersedes", story.supersedes, brush)
    yield from _links("Superseded by", story.successors, brush)
    yield from _section("Evidence", (_citation(cited, brush) for cited in story.evidence), brush)
    if len(story.declared_by) > 1:
        yield from _section("Declared by", map(plain, story.declared_by), brush)
    yield from _section("Reverted by", map(plain, story.reverted_by), brush)
    yield from _section("Files removed by", map(plain, story.removed_by), brush)


def _citation(cited: Citation, brush: Brush) -> str:
    remarks = {"renamed": f"(now {cited.path})", "missing": "(missing)"}
    style: Style = "red" if cited.status == "missing" else "dim"
    return f"{plain(cited.value)} {brush(remarks.get(cited.status, ''), style)}".rstrip()


def _links(title: str, links: Iterable[Link], brush: Brush) -> Iterator[str]:
    def row(link: Link) -> str:
        fate = brush(f"({link.lifecycle or 'not in this history'})", "dim")
        return f"{brush(link.ref, 'yellow')} {fate} {plain(link.subject)}".rstrip()

    return _section(title, map(row, links), brush)


def _section(title: str, items: Iterable[str], brush: Brush) -> Iterator[str]:
    if listed := [f"    {item or '.'}" for item in items]:
        yield from (brush(f"{title}:", "bold"), *listed, "")


def _tiers(tiers: Tiers, brush: Brush) -> Iterator[str]:
    place = f"On branch {tiers.branch}" if tiers.branch else "HEAD is detached"
    yield brush(f"{place}; trunk is {tiers.trunk}" if tiers.trunk else place, "bold")
    observed = f"{counted(tiers.turns, 'turn')} in {counted(tiers.conversations, 'conversation')}"
    working = f"{observed}, {counted(tiers.pending, 'pending capture')}"
    yield f"  Working memory    {working}{'' if tiers.observing else ' (observation is off)'}"
    if tiers.branch_records is None or tiers.trunk_records is None:
        yield f"  In history        {counted(tiers.records, 'record')}"
    else:
        yield f"  This branch only  {counted(tiers.branch_records, 'record')}"
        yield f"  On trunk          {counted(tiers.trunk_records, 'record')}"
