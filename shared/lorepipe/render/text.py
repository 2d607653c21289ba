"""The text that a person reads on a terminal, for each line type.

Every value passes through a brush, which spells out control characters. So all colour is ours,
and a value can neither bring its own nor start a line.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from lorepipe import wire
from lorepipe.guard.advice import advise_person
from lorepipe.text import clip, counted, escape_controls

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Brush = Callable[[str, Style | None], str]
"""`paint` or `plain`."""

ORIGINS: dict[wire.Origin, str] = {
    "revert": "a revert",
    "dependency": "a dropped dependency",
    "adr": "a decision document",
}
RETIRED_BY_CLAIM = "a directive, retired by a claim"

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_KEY_STYLES: dict[str, Style] = {"Ruled-out": "red", "Warn": "yellow", "Limit": "cyan"}
_OUTCOME_STYLES: dict[str, Style] = {"confirmed": "green", "failed": "red"}
_STATUS_STYLES: dict[str, Style] = {"pass": "green", "warn": "yellow", "fail": "red", "skip": "dim"}
_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red"}
_PATHS_SHOWN = 5
_LEAST_GIST = 16


def paint(text: str, style: Style | None = None) -> str:
    """Return `text` as one safe line, in colour."""
    safe = escape_controls(text)
    return f"\x1b[{_CODES[style]}m{safe}\x1b[0m" if style and safe else safe


def plain(text: str, style: Style | None = None) -> str:
    """Return `text` as one safe line, without colour."""
    return escape_controls(text)


def render(line: wire.Line, *, colour: bool) -> str:
    """Return the line's text, which is empty for `begin` and `end`."""
    return "\n".join(render_rows(line, paint if colour else plain))


def render_rows(line: wire.Line, brush: Brush) -> Iterable[str]:
    """Return the rows of the line's text."""
    layout = _LAYOUTS.get(type(line))
    return layout(line, brush) if layout else ()


def render_oneline(record: wire.Record, brush: Brush) -> Iterator[str]:
    """Render a record as `git log --oneline` does a commit."""
    names = brush((record.sha or "")[:8], "dim"), brush(record.ref, "yellow")
    yield " ".join(filter(None, [*names, _render_marks(record, brush), plain(record.subject)]))


def render_gist(record: wire.Record, brush: Brush, width: int | None = None) -> Iterator[str]:
    """Render a record as one line that says what it decided, cut to `width` if one is given."""
    constraints = [trailer for trailer in record.trailers if trailer.key in _KEY_STYLES]
    key, gist = (constraints[0].key, constraints[0].value) if constraints else ("", record.subject)
    more = f"(+{len(constraints) - 1})" if len(constraints) > 1 else ""

    def lay_out(brush: Brush, text: str) -> str:
        head = brush(record.ref, "yellow"), _render_marks(record, brush)
        label = brush(key and f"{key}:", _KEY_STYLES.get(key))
        return " ".join(filter(None, [*head, label, text, brush(more, "dim")]))

    gist = plain(gist)
    if width:
        room = width - len(lay_out(plain, "")) - 1
        gist = clip(gist, max(room, _LEAST_GIST))
    yield lay_out(brush, gist)


def render_entry(record: wire.Record, brush: Brush, *, whole: bool = False) -> Iterator[str]:
    """Render a record as `git log` does a commit. `whole` lists every file, and the chain."""
    yield f"{brush(f'record {record.ref}', 'yellow')} {_render_marks(record, brush)}".rstrip()
    yield f"Commit: {plain(record.sha or '')}{' (note)' if record.source == 'note' else ''}"
    yield f"Author: {plain(_name_authors(record))}"
    if record.document:
        yield f"From:   {plain(record.document)}"
    yield f"Date:   {plain(record.committed_at or '').replace('T', ' ').replace('Z', ' UTC')}"
    if whole:
        yield f"Fate:   {plain(_render_fate(record))}"
        yield f"Trust:  {record.trust}"
    yield ""
    if record.subject:
        yield from (f"    {brush(record.subject, 'bold')}", "")
    if record.trust == "blocked":
        yield f"    {brush('Its content is withheld.', 'red')}"
    for trailer in record.trailers:
        if trailer.key != "Record-Id":
            key = brush(f"{trailer.key}:", _KEY_STYLES.get(trailer.key, "dim"))
            yield f"    {key} {plain(trailer.value)}"
    if whole:
        yield ""
        yield from _render_section("Files", map(plain, record.paths), brush)
        yield from _render_links("Follows", record.chain, brush)
        return
    if record.paths:
        yield "    " + brush(_list_paths(record.paths), "dim")
    yield ""


def render_limits(record: wire.Record, brush: Brush) -> Iterator[str]:
    """Render each of a record's limits as a bullet."""
    origin = f"{brush(record.ref, 'yellow')} {_render_marks(record, brush)}".rstrip()
    for limit in ["[withheld]"] if record.trust == "blocked" else record.values("Limit"):
        yield f"  - {plain(limit)}  {origin}"


# Records


def _render_record(record: wire.Record, brush: Brush) -> Iterator[str]:
    yield _render_heading(record.ref, record.sha, record.subject, brush)
    facts = [*_list_marks(record), _name_authors(record), (record.committed_at or "")[:10]]
    yield "  " + brush(", ".join(filter(None, facts)), "dim")
    for trailer in record.trailers:
        is_listed_below = trailer.key == "X-Scope" and trailer.value in record.paths[:_PATHS_SHOWN]
        if trailer.key != "Record-Id" and not is_listed_below:
            key = brush(f"{trailer.key}:", _KEY_STYLES.get(trailer.key, "dim"))
            yield f"  {key} {plain(trailer.value)}"
    if record.document:
        yield "  " + brush(f"from {record.document}", "dim")
    for link in record.chain:
        fate = link.lifecycle or "not in this history"
        yield "  " + brush(f"follows {link.ref} ({fate}) {link.subject}".rstrip(), "dim")
    narrowed = {symbol.rpartition("#")[0] for symbol in record.symbols or ()}
    if places := [*(record.symbols or ()), *(p for p in record.paths if p not in narrowed)]:
        yield "  " + brush(_list_paths(places), "dim")
    yield ""


def _render_heading(ref: str, sha: str | None, subject: str, brush: Brush) -> str:
    parts = brush(ref, "yellow"), brush((sha or "")[:8], "dim"), brush(subject, "bold")
    return "  ".join(filter(None, parts))


def _render_marks(record: wire.Record, brush: Brush) -> str:
    """Render whatever sets a record apart from an active claim on trunk."""
    notable = [mark for mark in _list_marks(record) if mark not in ("active", "claim")]
    return brush(f"({', '.join(notable)})", "cyan") if notable else ""


def _list_marks(record: wire.Record) -> list[str]:
    marks = [_render_lifecycle(record), record.trust, *record.flags]
    marks += [f"mined from {ORIGINS[record.origin]}"] if record.origin else []
    marks += [RETIRED_BY_CLAIM] if record.retired_by_claim else []
    return marks + (["branch only"] if record.tier == "branch" else [])


def _name_authors(record: wire.Record) -> str:
    if record.decided_by in (None, record.author):
        return record.author or ""
    return f"decided by {record.decided_by}, written down by {record.author}"


def _render_lifecycle(record: wire.Record) -> str:
    return f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle


def _render_fate(record: wire.Record) -> str:
    fate = _render_lifecycle(record)
    if record.lifecycle != "superseded" and (expiry := record.values("Expires")):
        fate += f" {'after' if record.lifecycle == 'expired' else 'until'} {expiry[-1]}"
    meanings = {"reverted": "its commit was reverted", "orphaned": "its files are gone"}
    places = {"branch": ["on this branch only"], "trunk": ["on trunk"], None: []}
    return "; ".join([fate, *filter(None, map(meanings.get, record.flags)), *places[record.tier]])


def _list_paths(paths: list[str]) -> str:
    more = len(paths) - _PATHS_SHOWN
    names = ", ".join(path or "." for path in paths[:_PATHS_SHOWN])
    return f"in {names}" + (f" and {more} more" if more > 0 else "")


def _render_story(story: wire.Story, brush: Brush) -> Iterator[str]:
    yield from _render_links("Followed by", story.followers, brush)
    yield from _render_links("Supersedes", story.supersedes, brush)
    yield from _render_links("Superseded by", story.successors, brush)
    yield from _render_section(
        "Evidence", (_render_citation(cited, brush) for cited in story.evidence), brush
    )
    if len(story.declared_by) > 1:
        yield from _render_section("Declared by", map(plain, story.declared_by), brush)
    yield from _render_section("Reverted by", map(plain, story.reverted_by), brush)
    yield from _render_section("Files removed by", map(plain, story.removed_by), brush)


def _render_citation(cited: wire.Citation, brush: Brush) -> str:
    remarks = {"renamed": f"(now {cited.path})", "missing": "(missing)"}
    style: Style = "red" if cited.status == "missing" else "dim"
    return f"{plain(cited.value)} {brush(remarks.get(cited.status, ''), style)}".rstrip()


def _render_links(title: str, links: Iterable[wire.Link], brush: Brush) -> Iterator[str]:
    def row(link: wire.Link) -> str:
        fate = brush(f"({link.lifecycle or 'not in this history'})", "dim")
        return f"{brush(link.ref, 'yellow')} {fate} {plain(link.subject)}".rstrip()

    return _render_section(title, map(row, links), brush)


def _render_section(title: str, items: Iterable[str], brush: Brush) -> Iterator[str]:
    if listed := [f"    {item or '.'}" for item in items]:
        yield from (brush(f"{title}:", "bold"), *listed, "")


def _render_tiers(tiers: wire.Tiers, brush: Brush) -> Iterator[str]:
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


def _render_constraint(line: wire.Constraint, brush: Brush) -> Iterator[str]:
    yield f"  - {plain(line.text)}  {brush(f'{line.path}:{line.line}', 'dim')}"


def _render_context(line: wire.Context, brush: Brush) -> Iterator[str]:
    yield from map(plain, line.text.splitlines())


# Findings and diagnostics


def _render_ruling(ruling: wire.Ruling, brush: Brush) -> Iterator[str]:
    is_match = isinstance(ruling, wire.Match)
    label = "Forbidden:" if ruling.basis == "tripwire" else "Ruled out:" if is_match else "Near:"
    yield f"{brush(label, 'red' if is_match else 'dim')} {brush(ruling.alternative, 'bold')}"
    if ruling.reason:
        yield f"  because   {plain(ruling.reason)}"
    mined = ruling.origin and f"mined from {ORIGINS[ruling.origin]}"
    facts = filter(None, (ruling.record_id, (ruling.sha or "")[:8], ruling.trust, mined))
    yield f"  record    {plain(', '.join(facts))}"
    if ruling.path:
        commit = f" in {ruling.commit[:8]}" if ruling.commit else ""
        line = f":{ruling.line}" if ruling.line else ""
        yield "  at        " + plain(f"{ruling.path}{line}{commit}")
    yield f"  evidence  {plain('; '.join(ruling.signals))} (score {ruling.score:.2f})"
    if isinstance(ruling, wire.Match):
        for sentence, paste in advise_person(ruling):
            yield from (f"  {sentence}", "    " + brush(paste, "green"))
    yield ""


def _render_problem(problem: wire.Problem, brush: Brush) -> Iterator[str]:
    is_violation = isinstance(problem, wire.Violation)
    label = brush("violation", "red") if is_violation else brush("warning", "yellow")
    place = [(problem.sha or "")[:8], f"line {problem.line}" if problem.line else ""]
    yield " ".join(filter(None, [label, plain(f"[{problem.rule}]"), *map(plain, place)]))
    yield "  " + plain(f"{problem.key}: {problem.value}")
    for row in (problem.fix or f"want {problem.want}").split("\n"):
        yield "  " + brush(row, "green")


def _render_approval(line: wire.Approval, brush: Brush) -> Iterator[str]:
    yield _render_heading(line.record_id, line.sha, line.subject, brush)
    yield "  " + brush(f"needs approval: {', '.join(line.triggered_by)}", "red")


def _render_notice(line: wire.Notice, brush: Brush) -> Iterator[str]:
    yield brush(line.detail, "dim")


def _render_gap(line: wire.Gap, brush: Brush) -> Iterator[str]:
    yield f"{brush('incomplete:', 'yellow')} {plain(line.detail)}"


def _render_error(line: wire.Error, brush: Brush) -> Iterator[str]:
    yield brush(line.message, "red")


# Drafts and captures


def _render_draft(line: wire.Draft, brush: Brush) -> Iterator[str]:
    yield brush("draft", "green") + _name_commit(line.commit, brush)
    yield from _render_with_quotes(line, brush)
    yield ""


def _render_rejection(line: wire.Rejection, brush: Brush) -> Iterator[str]:
    reason = plain(f"[{line.reason}]")
    yield f"{brush('rejected', 'red')} {reason}{_name_commit(line.commit, brush)}"
    yield from (_render_trailer(trailer, brush) for trailer in line.trailers)
    yield "  " + brush(line.detail, "yellow")
    yield ""


def _render_prompt(line: wire.Prompt, brush: Brush) -> Iterator[str]:
    yield from map(plain, line.text.removesuffix("\n").split("\n"))


def _render_capture(line: wire.Capture, brush: Brush) -> Iterator[str]:
    expiry = brush(f"  until {line.expires_at}", "dim") if line.expires_at else ""
    heading = f"{brush(line.id, 'yellow')}  {brush(line.phase, 'bold')}"
    yield heading + _name_commit(line.commit, brush) + expiry
    for each in line.drafts:
        yield from _render_with_quotes(each, brush)
    if line.detail:
        yield "  " + plain(line.detail)


def _render_setting(line: wire.Setting, brush: Brush) -> Iterator[str]:
    value = str(line.value).lower() if isinstance(line.value, bool) else str(line.value)
    yield f"{brush(line.key, 'bold')} = {plain(value)}  {brush(f'({line.source})', 'dim')}"


def _render_with_quotes(line: wire.Draft, brush: Brush) -> Iterator[str]:
    """Render a draft's trailers, with each key's quotes under the last trailer that has it."""
    last = {trailer.key: trailer for trailer in line.trailers}
    for trailer in line.trailers:
        yield _render_trailer(trailer, brush)
        for cited in line.evidence:
            if last.get(cited.key) is trailer:
                place = f"{cited.source} {cited.locator}".rstrip()
                yield "    " + brush(f'{place}: "{" ".join(cited.quote.split())}"', "dim")


def _render_trailer(trailer: wire.Trailer, brush: Brush) -> str:
    return f"  {brush(f'{trailer.key}:', 'cyan')} {plain(trailer.value)}"


def _name_commit(sha: str | None, brush: Brush) -> str:
    return brush(f" for {sha[:8]}", "dim") if sha else ""


# The journal


def _render_journal_entry(line: wire.Entry, brush: Brush) -> Iterator[str]:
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


def _render_tally(line: wire.Tally, brush: Brush) -> Iterator[str]:
    yield f"Entries: {line.entries:,}"
    for title, counts in ("day", line.by_day), ("kind", line.by_kind), ("tag", line.by_tag):
        if counts:
            yield brush(f"By {title}:", "bold")
            yield from (f"  {plain(name)}: {count:,}" for name, count in counts.items())


# Set-up and sync


def _render_change(line: wire.Change, brush: Brush) -> Iterator[str]:
    verb = f"{line.action}d" if line.applied else f"would {line.action}"
    path = line.path.removeprefix(os.getcwd() + os.sep)
    yield f"{brush(verb, 'green')} {brush(path, 'bold')}: {plain(line.detail)}"
    if not line.applied:
        for row in line.diff.splitlines():
            yield "    " + brush(row, _DIFF_STYLES.get(row[:1], "dim"))


def _render_check(line: wire.Check, brush: Brush) -> Iterator[str]:
    status = brush(line.status, _STATUS_STYLES[line.status])
    yield f"{status}  {brush(line.name, 'bold')}: {plain(line.detail)}"
    if line.fix:
        yield "      " + brush(line.fix, "green")


def _render_sync(line: wire.Sync, brush: Brush) -> Iterator[str]:
    fetch, publish = ("would fetch", "would publish") if line.dry_run else ("fetched", "published")
    totals = {fetch: line.fetched, publish: line.published, "kept back": line.withheld}
    done = ", ".join(f"{verb} {counted(count, 'note')}" for verb, count in totals.items() if count)
    yield f"{plain(line.remote)}: {brush(line.outcome, 'bold')}" + (f" ({done})" if done else "")
    for warning in line.warnings:
        yield f"  {brush('warning:', 'yellow')} {plain(warning)}"


_LAYOUTS: dict[type[wire.Line], Callable[[Any, Brush], Iterable[str]]] = {
    wire.Record: _render_record,
    wire.Story: _render_story,
    wire.Tiers: _render_tiers,
    wire.Constraint: _render_constraint,
    wire.Context: _render_context,
    wire.Match: _render_ruling,
    wire.Candidate: _render_ruling,
    wire.Violation: _render_problem,
    wire.Caution: _render_problem,
    wire.Approval: _render_approval,
    wire.Notice: _render_notice,
    wire.Gap: _render_gap,
    wire.Error: _render_error,
    wire.Draft: _render_draft,
    wire.Rejection: _render_rejection,
    wire.Prompt: _render_prompt,
    wire.Capture: _render_capture,
    wire.Setting: _render_setting,
    wire.Entry: _render_journal_entry,
    wire.Tally: _render_tally,
    wire.Change: _render_change,
    wire.Check: _render_check,
    wire.Sync: _render_sync,
}
