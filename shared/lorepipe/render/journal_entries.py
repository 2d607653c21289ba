"""The journal's entries and their counts, as text."""

from collections.abc import Iterator

from lorepipe.render.terminal import Brush, Style, plain
from lorepipe.wire import Entry, Line, Tally

_OUTCOME_STYLES: dict[str, Style] = {"confirmed": "green", "failed": "red"}


def rows(line: Line, brush: Brush) -> Iterator[str]:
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
