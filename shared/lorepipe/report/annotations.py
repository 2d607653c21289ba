"""Findings as the workflow commands that GitHub Actions turns into annotations.

Findings as plain remarks about files: what annotations and SARIF are both made of.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from lorepipe import wire
from lorepipe.report.findings import Findings, Places, Spot, shelve, standing_of, statements
from lorepipe.report.markdown import shorten
from lorepipe.text import one_line

Level = Literal["error", "warning", "notice"]

_ROWS, _ROW_LENGTH = 14, 1000


class Remark(NamedTuple):
    level: Level
    rule: str
    title: str
    rows: list[str]
    about: tuple[str, ...]
    """What makes it the same remark after a rebase."""
    path: str | None = None
    line: int | None = None
    commit: str | None = None

    @property
    def message(self) -> str:
        rows = [shorten(row, _ROW_LENGTH) for row in self.rows if row]
        more = [f"and {len(rows) - _ROWS:,} more"] if len(rows) > _ROWS else []
        return "\n".join(rows[:_ROWS] + more)


def remarks(findings: Findings) -> Iterator[Remark]:
    """The most pressing first. Gaps and errors are not about files, and are not among them."""
    places = Places(findings.paths)
    anchors = {record.ref: places.anchor(record) for record in findings.records}
    yield from map(_problem, findings.violations)
    for match in findings.matches:
        spot = Spot.of(match)
        yield _match(match, findings.at_tip.get(spot, spot))
    yield from (_approval(line, anchors.get(line.record_id)) for line in findings.approvals)
    yield from map(_problem, findings.warnings)
    standing, declared, retired = shelve(findings)
    for record in (*retired, *standing, *declared):
        yield _record(record, anchors[record.ref])


def _problem(line: wire.Problem) -> Remark:
    """Its line is one of a commit's message, and must not be taken for a file's."""
    place = [f"commit {line.sha[:8]}" if line.sha else "", f"line {line.line}" if line.line else ""]
    where = ", ".join(filter(None, place))
    quoted = f"{line.key}: {line.value}" if line.key else line.value
    rows = [f"{quoted} ({where})" if where else quoted]
    rows += (line.fix or f"Want {line.want}").split("\n")
    is_violation = isinstance(line, wire.Violation)
    title = f"{'Invalid' if is_violation else 'Doubtful'} record ({line.rule})"
    level: Level = "error" if is_violation else "warning"
    return Remark(level, line.rule, title, rows, (line.key, line.value), commit=line.sha)


def _match(line: wire.Match, spot: Spot) -> Remark:
    is_forbidden = line.basis == "tripwire"
    title = f"{'Forbidden' if is_forbidden else 'Ruled out'} by {line.record_id}"
    rows = [
        f"{title}: {line.alternative}",
        line.reason and f"Because: {line.reason}",
        f"Evidence: {'; '.join(line.signals)} (score {line.score:.2f})",
        f"To go ahead on purpose, add to the commit's message: Supersedes: {line.record_id}",
    ]
    return Remark(
        "error" if is_forbidden else "warning",
        "forbidden" if is_forbidden else "ruled-out",
        title,
        rows,
        (line.record_id, line.alternative),
        spot.path,
        spot.line if spot.line and spot.line > 0 else None,
        line.commit,
    )


def _approval(line: wire.Approval, path: str | None) -> Remark:
    need = f"{line.record_id} needs a person's approval: {', '.join(line.triggered_by)}"
    rows, about = [need, line.subject], (line.record_id,)
    return Remark("warning", "approval", "Approval needed", rows, about, path, commit=line.sha)


def _record(line: wire.Record, path: str | None) -> Remark:
    title = f"{line.ref} ({', '.join(standing_of(line))})"
    rows = [f"{title} {line.subject}", *(f"{t.key}: {t.value}" for t in statements(line))]
    return Remark("notice", "record", f"Record {title}", rows, (line.ref,), path, commit=line.sha)


PER_LEVEL = 10
"""GitHub shows this many of each level for a step, and silently drops the rest."""

_LEVELS: tuple[Level, ...] = ("error", "warning", "notice")
_TITLE_LENGTH, _MESSAGE_LENGTH = 200, 4000
_IN_DATA = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_DATA, _PROPERTY = str.maketrans(_IN_DATA), str.maketrans(_IN_DATA | {":": "%3A", ",": "%2C"})


def render(findings: Findings) -> str:
    said = [*_unseen(findings), *remarks(findings)]
    kept = (_capped([remark for remark in said if remark.level == level]) for level in _LEVELS)
    return "".join(_command(remark) for some in kept for remark in some)


def _unseen(findings: Findings) -> Iterator[Remark]:
    for error in findings.errors:
        yield Remark("error", "error", "A check could not run", [error.message], ())
    for gap in findings.gaps:
        yield Remark("warning", "gap", f"Not checked ({gap.reason})", [gap.detail], ())


def _capped(said: list[Remark]) -> list[Remark]:
    if len(said) <= PER_LEVEL:
        return said
    kept, level = said[: PER_LEVEL - 1], said[0].level
    row = (
        f"{len(said) - len(kept):,} more {level}s were left out, since GitHub shows {PER_LEVEL} a"
        " step; cl-report --format markdown lists more."
    )
    return [*kept, Remark(level, "left-out", f"More {level}s", [row], ())]


def _command(remark: Remark) -> str:
    properties = {
        "file": remark.path and one_line(remark.path),
        "line": remark.path and remark.line and str(remark.line),
        "title": shorten(remark.title, _TITLE_LENGTH),
    }
    listed = ",".join(f"{k}={v.translate(_PROPERTY)}" for k, v in properties.items() if v)
    message = remark.message
    if len(message) > _MESSAGE_LENGTH:
        message = f"{message[: _MESSAGE_LENGTH - 1]}…"
    # The runner also knows an older syntax, and looks for it anywhere in a line.
    return f"::{remark.level} {listed}::{message.translate(_DATA)}\n".replace("##[", "## [")
