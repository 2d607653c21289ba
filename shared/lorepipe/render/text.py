"""Each line type as text for a terminal.

Colour, which is ours alone: a value cannot bring its own.

The log, one record's story, the tiers and the constraints, as text.

Drafts, and what becomes of them, as text.

The journal's entries and their counts, as text.

The lines of `cl-init` and `cl-doctor`, as text.

The outcome of a sync as text.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from lorepipe import wire
from lorepipe.text import counted, one_line
from lorepipe.wire import (
    Capture,
    Change,
    Check,
    Citation,
    Constraint,
    Draft,
    Entry,
    Line,
    Link,
    Prompt,
    Record,
    Rejection,
    Setting,
    Story,
    Sync,
    Tally,
    Tiers,
    Trailer,
)

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Brush = Callable[[str, Style | None], str]

KEY_STYLES: dict[str, Style] = {"Ruled-out": "red", "Warn": "yellow", "Limit": "cyan"}

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def paint(text: str, style: Style | None = None) -> str:
    safe = one_line(text)
    return f"\x1b[{_CODES[style]}m{safe}\x1b[0m" if style and safe else safe


def plain(text: str, style: Style | None = None) -> str:
    """`paint`, where there is no colour."""
    return one_line(text)


_FILES_IN_A_LOG = 5


def render_browsing(line: Line, brush: Brush) -> Iterator[str]:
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


def render_capture(line: Line, brush: Brush) -> Iterator[str]:
    match line:
        case Draft():
            yield from _draft(line, brush)
        case Rejection():
            yield from _rejection(line, brush)
        case Prompt():
            yield from _prompt(line)
        case Capture():
            yield from _capture(line, brush)
        case Setting():
            yield from _setting(line, brush)


def _draft(line: Draft, brush: Brush) -> Iterator[str]:
    yield brush("draft", "green") + _for_commit(line.commit, brush)
    yield from _grounded(line, brush)
    yield ""


def _rejection(line: Rejection, brush: Brush) -> Iterator[str]:
    yield f"{brush('rejected', 'red')} {plain(f'[{line.reason}]')}{_for_commit(line.commit, brush)}"
    yield from (_trailer(trailer, brush) for trailer in line.trailers)
    yield "  " + brush(line.detail, "yellow")
    yield ""


def _prompt(line: Prompt) -> Iterator[str]:
    yield from map(plain, line.text.removesuffix("\n").split("\n"))


def _capture(line: Capture, brush: Brush) -> Iterator[str]:
    expiry = brush(f"  until {line.expires_at}", "dim") if line.expires_at else ""
    heading = f"{brush(line.id, 'yellow')}  {brush(line.phase, 'bold')}"
    yield heading + _for_commit(line.commit, brush) + expiry
    for each in line.drafts:
        yield from _grounded(each, brush)
    if line.detail:
        yield "  " + plain(line.detail)


def _setting(line: Setting, brush: Brush) -> Iterator[str]:
    value = str(line.value).lower() if isinstance(line.value, bool) else str(line.value)
    yield f"{brush(line.key, 'bold')} = {plain(value)}  {brush(f'({line.source})', 'dim')}"


def _grounded(line: Draft, brush: Brush) -> Iterator[str]:
    """Each key's quotes stand under the last trailer that has it."""
    last = {trailer.key: trailer for trailer in line.trailers}
    for trailer in line.trailers:
        yield _trailer(trailer, brush)
        for cited in line.evidence:
            if last.get(cited.key) is trailer:
                place = f"{cited.source} {cited.locator}".rstrip()
                yield "    " + brush(f'{place}: "{" ".join(cited.quote.split())}"', "dim")


def _trailer(trailer: Trailer, brush: Brush) -> str:
    return f"  {brush(f'{trailer.key}:', 'cyan')} {plain(trailer.value)}"


def _for_commit(sha: str | None, brush: Brush) -> str:
    return brush(f" for {sha[:8]}", "dim") if sha else ""


_OUTCOME_STYLES: dict[str, Style] = {"confirmed": "green", "failed": "red"}


def render_journal(line: Line, brush: Brush) -> Iterator[str]:
    match line:
        case Entry():
            yield from _entry(line, brush)
        case Tally():
            yield from _tally(line, brush)


def _entry(line: Entry, brush: Brush) -> Iterator[str]:
    headline = line.claim or line.goal or line.task or line.note
    outcome = brush(line.outcome, _OUTCOME_STYLES.get(line.outcome, "yellow"))
    head = brush(line.ts, "dim"), plain(f"[{line.kind}]"), brush(line.trace_id, "yellow"), outcome
    first, *rest = headline.split("\n")
    yield " ".join(filter(None, [*head, brush(first, "bold")]))
    details = {
        "": rest,
        "decision": [line.decision],
        "next": line.next_actions,
        "files": [", ".join(line.files)],
        "evidence": line.evidence,
        "depends on": [", ".join(line.depends_on)],
        "note": [] if line.note == headline else line.note.split("\n"),
        "tags": [", ".join(line.tags)],
        "uid": [line.uid] if line.kind == "trace" else [],
    }
    for label, values in details.items():
        for value in filter(None, values):
            yield f"  {brush(f'{label:10}', 'dim')}  {plain(value)}"


def _tally(line: Tally, brush: Brush) -> Iterator[str]:
    yield f"Entries: {line.entries:,}"
    for title, counts in ("day", line.by_day), ("kind", line.by_kind), ("tag", line.by_tag):
        if counts:
            yield brush(f"By {title}:", "bold")
            yield from (f"  {plain(name)}: {count:,}" for name, count in counts.items())


_STATUS_STYLES: dict[str, Style] = {"pass": "green", "warn": "yellow", "fail": "red", "skip": "dim"}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red"}


def change(line: Change, brush: Brush) -> Iterator[str]:
    verb = f"{line.action}d" if line.applied else f"would {line.action}"
    path = line.path.removeprefix(os.getcwd() + os.sep)
    yield f"{brush(verb, 'green')} {brush(path, 'bold')}: {plain(line.detail)}"
    if not line.applied:
        for row in line.diff.splitlines():
            yield "    " + brush(row, _DIFF_STYLES.get(row[:1], "dim"))


def check(line: Check, brush: Brush) -> Iterator[str]:
    status = brush(line.status, _STATUS_STYLES[line.status])
    yield f"{status}  {brush(line.name, 'bold')}: {plain(line.detail)}"
    if line.fix:
        yield "      " + brush(line.fix, "green")


def render_sync(line: Sync, brush: Brush) -> Iterator[str]:
    fetch, publish = ("would fetch", "would publish") if line.dry_run else ("fetched", "published")
    deeds = {fetch: line.fetched, publish: line.published, "kept back": line.withheld}
    done = ", ".join(f"{verb} {counted(count, 'note')}" for verb, count in deeds.items() if count)
    yield f"{plain(line.remote)}: {brush(line.outcome, 'bold')}" + (f" ({done})" if done else "")
    for warning in line.warnings:
        yield f"  {brush('warning:', 'yellow')} {plain(warning)}"


_PATHS_SHOWN = 5


def render(line: wire.Line, *, colour: bool) -> str:
    """The line's text, or nothing for a line that only frames the stream."""
    return "\n".join(_rows(line, paint if colour else plain))


def _rows(line: wire.Line, brush: Brush) -> Iterator[str]:
    match line:
        case wire.Record():
            yield from _record(line, brush)
        case wire.Ruling():
            yield from _ruling(line, brush)
        case wire.Problem():
            yield from _problem(line, brush)
        case wire.Approval():
            yield _heading(line.record_id, line.sha, line.subject, brush)
            yield "  " + brush(f"needs approval: {', '.join(line.triggered_by)}", "red")
        case wire.Context():
            yield from map(plain, line.text.splitlines())
        case wire.Change():
            yield from change(line, brush)
        case wire.Check():
            yield from check(line, brush)
        case wire.Sync():
            yield from render_sync(line, brush)
        case wire.Notice():
            yield brush(line.detail, "dim")
        case wire.Gap():
            yield f"{brush('incomplete:', 'yellow')} {plain(line.detail)}"
        case wire.Error():
            yield brush(line.message, "red")
        case _:
            yield from render_capture(line, brush)
            yield from render_browsing(line, brush)
            yield from render_journal(line, brush)


def _heading(ref: str, sha: str | None, subject: str, brush: Brush) -> str:
    parts = brush(ref, "yellow"), brush((sha or "")[:8], "dim"), brush(subject, "bold")
    return "  ".join(filter(None, parts))


def _record(record: wire.Record, brush: Brush) -> Iterator[str]:
    yield _heading(record.ref, record.sha, record.subject, brush)
    fate = f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle
    facts = [fate, record.trust, *record.flags, "branch only" if record.tier == "branch" else None]
    facts += [record.author, (record.committed_at or "")[:10]]
    yield "  " + brush(", ".join(filter(None, facts)), "dim")
    for trailer in record.trailers:
        is_listed_below = trailer.key == "X-Scope" and trailer.value in record.paths[:_PATHS_SHOWN]
        if trailer.key != "Record-Id" and not is_listed_below:
            key = brush(f"{trailer.key}:", KEY_STYLES.get(trailer.key, "dim"))
            yield f"  {key} {plain(trailer.value)}"
    for link in record.chain:
        fate = link.lifecycle or "not in this history"
        yield "  " + brush(f"follows {link.ref} ({fate}) {link.subject}".rstrip(), "dim")
    narrowed = {symbol.rpartition("#")[0] for symbol in record.symbols or ()}
    if places := [*(record.symbols or ()), *(p for p in record.paths if p not in narrowed)]:
        more = len(places) - _PATHS_SHOWN
        names = ", ".join(places[:_PATHS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        yield "  " + brush(f"in {names}", "dim")
    yield ""


def _ruling(ruling: wire.Ruling, brush: Brush) -> Iterator[str]:
    is_match = isinstance(ruling, wire.Match)
    label = "Forbidden:" if ruling.basis == "tripwire" else "Ruled out:" if is_match else "Near:"
    yield f"{brush(label, 'red' if is_match else 'dim')} {brush(ruling.alternative, 'bold')}"
    if ruling.reason:
        yield f"  because   {plain(ruling.reason)}"
    origin = filter(None, (ruling.record_id, (ruling.sha or "")[:8], ruling.trust))
    yield f"  record    {plain(', '.join(origin))}"
    if ruling.path:
        commit = f" in {ruling.commit[:8]}" if ruling.commit else ""
        yield "  at        " + plain(f"{ruling.path}:{ruling.line}{commit}")
    yield f"  evidence  {plain('; '.join(ruling.signals))} (score {ruling.score:.2f})"
    if is_match:
        yield "  To go ahead on purpose, retire that record with this trailer in your commit:"
        # Not indented: pasted that way, it would continue the trailer above it.
        yield brush(f"Supersedes: {ruling.record_id}", "green")
    yield ""


def _problem(problem: wire.Problem, brush: Brush) -> Iterator[str]:
    is_violation = isinstance(problem, wire.Violation)
    label = brush("violation", "red") if is_violation else brush("warning", "yellow")
    place = [(problem.sha or "")[:8], f"line {problem.line}" if problem.line else ""]
    yield " ".join(filter(None, [label, plain(f"[{problem.rule}]"), *map(plain, place)]))
    yield "  " + plain(f"{problem.key}: {problem.value}")
    for row in (problem.fix or f"want {problem.want}").split("\n"):
        yield "  " + brush(row, "green")
