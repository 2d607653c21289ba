"""What every format says of the findings: which records, in which order, and in which words."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from lorepipe import wire
from lorepipe.briefing import CORE_KEYS, by_priority, card_of
from lorepipe.guard.advice import advise_person
from lorepipe.protocol.fold import in_force, only_retires
from lorepipe.protocol.values import with_folders
from lorepipe.render.text import ORIGINS, RETIRED_BY_CLAIM
from lorepipe.report.findings import Findings, Location
from lorepipe.text import counted, escape_controls
from lorepipe.wire import Record, Trailer

Level = Literal["error", "warning", "notice"]

ALL_CLEAR = "No violations, guard matches or approvals needed."

_ROWS, _ROW_LENGTH = 14, 1000
_BOOKKEEPING = ("Record-Id", "Provenance", "CommitLore-Version", "X-Scope")


class Remark(NamedTuple):
    """A finding as plain text about a file: an annotation, or a result in SARIF."""

    level: Level
    rule: str
    title: str
    rows: list[str]
    about: tuple[str, ...]
    """What makes it the same remark after a rebase."""
    path: str | None = None
    line: int | None = None
    commit: str | None = None
    advice: Sequence[tuple[str, str]] = ()
    """Ways past it: a sentence, and the text to paste."""

    @property
    def is_record(self) -> bool:
        """Whether it only restates a record, and reports no finding."""
        return (self.level, self.rule) == ("notice", "record")

    @property
    def message(self) -> str:
        rows = [
            shorten(row, _ROW_LENGTH) for row in (*self.rows, *map(" ".join, self.advice)) if row
        ]
        more = [f"and {len(rows) - _ROWS:,} more"] if len(rows) > _ROWS else []
        return "\n".join(rows[:_ROWS] + more)


class RecordGroups(NamedTuple):
    """A report's records, by their relation to the range."""

    in_force: list[Record]
    """In force, and not the range's own. The most relevant come first."""
    declared: list[Record]
    retired: list[Record]


class Places:
    """Finds the files to name beside a record: the changed ones that it covers, or its own."""

    def __init__(self, changed: Collection[str]) -> None:
        self._first_inside: dict[str, str] = {}
        for path in sorted(changed):
            for folder in with_folders([path]):
                self._first_inside.setdefault(folder, path)

    def of(self, record: Record) -> list[str]:
        touched = [path for path in record.paths if path in self._first_inside]
        return [path for path in touched or record.paths if path]

    def anchor(self, record: Record) -> str | None:
        """Return one file to pin the record to. A folder cannot take an annotation."""
        inside = (self._first_inside.get(path) for path in record.paths)
        return next(filter(None, inside), None) or next(filter(None, record.paths), None)


def make_remarks(findings: Findings) -> Iterator[Remark]:
    """Yield the remarks, most urgent first. Gaps and errors are about no file, and make none."""
    places = Places(findings.paths)
    anchors = {record.ref: places.anchor(record) for record in findings.records}
    yield from map(_remark_on_problem, findings.violations)
    for match in findings.matches:
        location = Location.of(match)
        yield _remark_on_match(match, findings.at_tip.get(location, location))
    for approval in findings.approvals:
        yield _remark_on_approval(approval, anchors.get(approval.record_id))
    yield from (_remark_on_override(line, anchors[line.ref]) for line in list_overridden(findings))
    yield from map(_remark_on_problem, findings.warnings)
    yield from map(_remark_on_waiver, findings.waivers)
    current, declared, retired = group_records(findings)
    for record in (*retired, *current, *declared):
        yield _remark_on_record(record, anchors[record.ref])


def list_overridden(findings: Findings) -> list[Record]:
    """List the directives that a range retires with a mere claim. Any report marks them."""
    is_range = findings.range is not None
    return [record for record in findings.records if is_range and record.retired_by_claim]


def count_findings(findings: Findings) -> str:
    """Return a sentence that counts what a reviewer must look at, or nothing if there is none."""
    tallies = [
        counted(len(findings.violations), "violation"),
        _count_matches(len(findings.matches), "guard"),
        f"{counted(len(findings.approvals), 'approval')} needed",
        f"{counted(len(list_overridden(findings)), 'directive')} retired by a claim",
        _count_matches(len(findings.waivers), "waived"),
    ]
    found = [tally for tally in tallies if not tally.startswith("0")]
    return f"{', '.join(found)}." if found else ""


def group_records(findings: Findings) -> RecordGroups:
    """Sort the records into those in force, those that the range declares, and the retired."""
    declared = [record for record in findings.records if record.ref in findings.declared]
    others = [record for record in findings.records if record.ref not in findings.declared]
    others = [record for record in others if not only_retires(record.trailers)]
    matched = {match.record_id for match in findings.matches}
    cards = by_priority(map(card_of, filter(in_force, others)), findings.paths, matched)
    retired = [record for record in others if not in_force(record)]
    return RecordGroups([card.record for card in cards], declared, retired)


def select_statements(record: Record, *, whole: bool = False) -> list[Trailer]:
    """Return the record's constraints, and with `whole`, or if it has none, its other lines."""
    core = [trailer for trailer in record.trailers if trailer.key in CORE_KEYS]
    if core and not whole:
        return core
    return core + [t for t in record.trailers if t.key not in (*CORE_KEYS, *_BOOKKEEPING)]


def describe_status(record: Record) -> list[str]:
    """Return a few words on how far to rely on the record: lifecycle, trust, flags, origin."""
    fate = f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle
    trust: str = "content withheld" if record.trust == "blocked" else record.trust
    mined = f"mined from {ORIGINS[record.origin]}" if record.origin else ""
    trust = RETIRED_BY_CLAIM if record.retired_by_claim else trust
    return [word for word in (fate, trust, *record.flags, mined) if word not in ("", "active")]


def shorten(words: str, limit: int) -> str:
    """Return `words` as one visible line of at most `limit` characters."""
    line = escape_controls(words[: limit + 1]).strip()
    return line if len(line) <= limit and len(words) <= limit else f"{line[: limit - 1]}…"


def _count_matches(number: int, kind: str) -> str:
    return f"{number:,} {kind} {'match' if number == 1 else 'matches'}"


def _remark_on_problem(line: wire.Problem) -> Remark:
    # Its line is one of a commit's message, and must not be taken for a file's.
    place = [f"commit {line.sha[:8]}" if line.sha else "", f"line {line.line}" if line.line else ""]
    where = ", ".join(filter(None, place))
    quoted = f"{line.key}: {line.value}" if line.key else line.value
    rows = [f"{quoted} ({where})" if where else quoted]
    rows += (line.fix or f"Want {line.want}").split("\n")
    is_violation = isinstance(line, wire.Violation)
    title = f"{'Invalid' if is_violation else 'Doubtful'} record ({line.rule})"
    level: Level = "error" if is_violation else "warning"
    return Remark(level, line.rule, title, rows, (line.key, line.value), commit=line.sha)


def _remark_on_match(line: wire.Match, location: Location) -> Remark:
    is_forbidden = line.basis == "tripwire"
    title = f"{'Forbidden' if is_forbidden else 'Ruled out'} by {line.record_id}"
    rows = [
        f"{title}: {line.alternative}",
        line.reason and f"Because: {line.reason}",
        f"Evidence: {'; '.join(line.signals)} (score {line.score:.2f})",
        f"The record was mined from {ORIGINS[line.origin]}." if line.origin else "",
    ]
    return Remark(
        "error" if is_forbidden else "warning",
        "forbidden" if is_forbidden else "ruled-out",
        title,
        rows,
        (line.record_id, line.alternative),
        location.path,
        location.line if location.line and location.line > 0 else None,
        line.commit,
        advise_person(line),
    )


def _remark_on_approval(line: wire.Approval, path: str | None) -> Remark:
    need = f"{line.record_id} needs a person's approval: {', '.join(line.triggered_by)}"
    rows, about = [need, line.subject], (line.record_id,)
    return Remark("warning", "approval", "Approval needed", rows, about, path, commit=line.sha)


def _remark_on_override(line: Record, path: str | None) -> Remark:
    fact = f"{line.ref} was a directive, and its successor {line.superseded_by} is only a claim"
    rows = [fact, *(f"{t.key}: {t.value}" for t in select_statements(line))]
    title = "Directive retired by a claim"
    return Remark("warning", "retired-by-claim", title, rows, (line.ref,), path, commit=line.sha)


def _remark_on_waiver(line: wire.Notice) -> Remark:
    return Remark("notice", "waived", "Waived match", [line.detail], (line.detail,))


def _remark_on_record(line: wire.Record, path: str | None) -> Remark:
    title = f"{line.ref} ({', '.join(describe_status(line))})"
    rows = [f"{title} {line.subject}", *(f"{t.key}: {t.value}" for t in select_statements(line))]
    return Remark("notice", "record", f"Record {title}", rows, (line.ref,), path, commit=line.sha)
