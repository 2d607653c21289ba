"""Each line type as text for a terminal."""

from collections.abc import Iterator

from lorepipe import wire
from lorepipe.render import browsing, capture, journal_entries, setup, sync
from lorepipe.render.terminal import KEY_STYLES, Brush, paint, plain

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
            yield from setup.change(line, brush)
        case wire.Check():
            yield from setup.check(line, brush)
        case wire.Sync():
            yield from sync.rows(line, brush)
        case wire.Notice():
            yield brush(line.detail, "dim")
        case wire.Gap():
            yield f"{brush('incomplete:', 'yellow')} {plain(line.detail)}"
        case wire.Error():
            yield brush(line.message, "red")
        case _:
            yield from capture.rows(line, brush)
            yield from browsing.rows(line, brush)
            yield from journal_entries.rows(line, brush)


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
