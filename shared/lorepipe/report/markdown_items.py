"""Each kind of finding as one item of a Markdown list."""

from collections.abc import Sequence

from lorepipe import wire
from lorepipe.protocol.vocabulary import split_ruling
from lorepipe.report.escaping import code, text
from lorepipe.report.selection import Places, standing_of, statements

_PATHS = 3
_STATEMENTS = 12


def unseen(line: wire.Gap | wire.Error) -> str:
    if isinstance(line, wire.Error):
        return _item([f"Error: {text(line.message)}"])
    return _item([code(line.reason), text(line.detail)])


def problem(line: wire.Problem) -> str:
    quoted = f"{line.key}: {line.value}" if line.key else line.value
    place = [_commit(line.sha), f"line {line.line}" if line.line else ""]
    mend = " ".join(line.fix.split("\n")) or f"Want {line.want}"
    return _item([code(line.rule), ", ".join(filter(None, place))], [code(quoted), text(mend)])


def match(line: wire.Match) -> str:
    label = "Forbidden" if line.basis == "tripwire" else "Ruled out"
    place = line.path and code(f"{line.path}:{line.line}" if line.line else line.path)
    retiring = code(f"Supersedes: {line.record_id}")
    return _item(
        [f"**{label}:** {text(line.alternative)}", place, _commit(line.commit)],
        [
            line.reason and f"Because: {text(line.reason)}",
            f"Evidence: {text('; '.join(line.signals))} (score {line.score:.2f})",
            f"To go ahead on purpose, add {retiring} to the commit's message.",
        ],
    )


def approval(line: wire.Approval) -> str:
    triggers = code(", ".join(line.triggered_by))
    return _item([code(line.record_id), text(line.subject), triggers, _commit(line.sha)])


def record(line: wire.Record, places: Places, *, whole: bool = False) -> str:
    said = statements(line, whole=whole)
    rows = [_statement(trailer) for trailer in said[:_STATEMENTS]]
    if more := len(said) - len(rows):
        rows.append(f"and {more:,} more")
    paths = places.of(line)
    named = ", ".join(map(code, paths[:_PATHS]))
    if len(paths) > _PATHS:
        named += f" and {len(paths) - _PATHS:,} more"
    standing = text(", ".join(standing_of(line)), 200)
    return _item([code(line.ref), text(line.subject, 200), standing, named], rows)


def _statement(trailer: wire.Trailer) -> str:
    key = f"**{text(trailer.key, 60)}:**"
    alternative, reason = split_ruling(trailer.value)
    if trailer.key == "Ruled-out" and reason:
        return f"{key} {text(alternative)} — {text(reason)}"
    return f"{key} {text(trailer.value)}"


def _commit(sha: str | None) -> str:
    return f"commit {code(sha[:8])}" if sha else ""


def _item(head: Sequence[str | None], rows: Sequence[str] = ()) -> str:
    lines = [f"- {' · '.join(filter(None, head))}", *(f"  - {row}" for row in rows if row)]
    return "\n".join(lines)
