"""What a report says, in any format, gathered from a range, a stream or a whole repository."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from lorepipe import wire
from lorepipe.git.repository import Repository
from lorepipe.history.chains import attach_chains
from lorepipe.history.memory import Memory
from lorepipe.protocol.screening import screen_problem, shown
from lorepipe.report.inspection import Inspection, OpenMemory
from lorepipe.report.spots import Spot


class Findings(Struct, kw_only=True):
    """All of it is screened, and none of it is escaped: that is each format's job."""

    records: list[wire.Record] = []
    """Of a range: those in force on its files, and those that it declares or retires."""
    matches: list[wire.Match] = []
    approvals: list[wire.Approval] = []
    violations: list[wire.Violation] = []
    warnings: list[wire.Caution] = []
    gaps: list[wire.Gap] = []
    errors: list[wire.Error] = []
    notices: list[wire.Notice] = []
    range: str | None = None
    commits: dict[str, list[str]] = {}
    """The range's commits, parents first, each with the files that it changed."""
    paths: list[str] = []
    """The files that the range changed."""
    declared: set[str] = set()
    """The refs of the records that the range itself declares."""
    at_tip: dict[Spot, Spot] = {}
    """Where the line of a match has moved by the end of the range, if it has."""

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing worth a comment."""
        return all(isinstance(line, wire.Notice) for line in self.lines())

    def lines(self) -> Iterator[wire.Line]:
        for found in self._lists().values():
            yield from found

    def add(self, lines: Iterable[wire.Line]) -> None:
        """Take in screened lines, each once. Types that no report shows are passed over."""
        lists = self._lists()
        seen = {_identity(line) for line in self.lines()}
        for line in lines:
            if type(line) in lists and (identity := _identity(line)) not in seen:
                seen.add(identity)
                lists[type(line)].append(line)

    def _lists(self) -> dict[type[wire.Line], list[Any]]:
        return {
            wire.Error: self.errors,
            wire.Gap: self.gaps,
            wire.Notice: self.notices,
            wire.Violation: self.violations,
            wire.Caution: self.warnings,
            wire.Match: self.matches,
            wire.Approval: self.approvals,
            wire.Record: self.records,
        }


def of_range(
    repo: Repository,
    text: str,
    *,
    piped: Sequence[wire.Record] | None = None,
    open_memory: OpenMemory | None = None,
) -> Findings:
    """What validation, the guard and the gate say of `A..B`, and the records on its files.

    `piped` records stand in for the repository's, as they do for the guard.
    """
    inspection = Inspection(repo, text, piped, open_memory)
    commits = {sha: [shown(path) for path in paths] for sha, paths in inspection.changed.items()}
    findings = Findings(
        range=shown(text),
        commits=commits,
        paths=sorted({path for paths in commits.values() for path in paths}),
        declared={record.ref for record in inspection.declared},
    )
    findings.add(inspection.lines())
    findings.at_tip = inspection.follow(findings.matches)
    return findings


def of_memory(memory: Memory) -> Findings:
    """Every record, retired ones too."""
    records = memory.records()
    attach_chains(memory, records)
    return Findings(records=records, gaps=list(memory.gaps))


def of_lines(lines: Iterable[wire.Line]) -> Findings:
    """A stream as `cli.stream` reads it, which screens records and asides but no other line."""
    findings = Findings()
    findings.add(map(_screened, lines))
    return findings


def _identity(line: wire.Line) -> object:
    return (line.ref, line.sha) if isinstance(line, wire.Record) else json.encode(line)


def _screened(line: wire.Line) -> wire.Line:
    if isinstance(line, wire.Problem):
        line = screen_problem(line)
    elif not isinstance(line, wire.Match | wire.Approval):
        return line
    fields = {name: getattr(line, name) for name in line.__struct_fields__}
    return replace(line, **{name: _shown(value) for name, value in fields.items()})


def _shown(value: object) -> object:
    if isinstance(value, list):
        return [_shown(item) for item in value]
    return shown(value) if isinstance(value, str) else value
