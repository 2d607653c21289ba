"""The findings of a report, gathered from a range, a stream or a whole repository.

A range goes through validation, the guard and the gate, as it would through their own tools.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from msgspec import Struct, json
from msgspec.structs import replace

from lorepipe import wire
from lorepipe.git.changes import list_changes
from lorepipe.git.objects import has_path, read_file
from lorepipe.git.patch import Hunk, hunks_between
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import read_shallow_edge, resolve_range
from lorepipe.guard.check import Guard, JudgeOptions
from lorepipe.guard.proposal import Proposal
from lorepipe.history import validate
from lorepipe.history.browse import attach_chains
from lorepipe.history.memory import Memory
from lorepipe.history.query import narrow, records_for_paths
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.records import list_approvals
from lorepipe.protocol.screen import screen_problem, shown
from lorepipe.text import counted
from lorepipe.wire import Match

OpenMemory = Callable[[Sequence[str]], Memory]
"""Opens the memory of some tips."""

_WAIVED = "waived"
_REPORTED = (wire.Record, wire.Match, wire.Approval, wire.Problem)


class Location(NamedTuple):
    """A line of a file in a commit."""

    commit: str | None
    path: str | None
    line: int | None

    @classmethod
    def of(cls, match: Match) -> "Location":
        return cls(match.commit, match.path, match.line)


class Declarer(NamedTuple):
    """Who declared a record, when, and on which commit."""

    author: str
    time: int
    sha: str


class Findings(Struct, kw_only=True):
    """What a report says. All of it is screened, and each format does its own escaping."""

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
    at_tip: dict[Location, Location] = {}
    """Where the line of a match has moved by the end of the range, if it has."""
    earlier: dict[str, list[Declarer]] = {}
    """By id, the other commits that declare a record, oldest first. It names only the last."""

    @property
    def waivers(self) -> list[wire.Notice]:
        """The notices of guard matches that a comment or an exception waived."""
        return [notice for notice in self.notices if notice.reason == _WAIVED]

    @property
    def other_notices(self) -> list[wire.Notice]:
        return [notice for notice in self.notices if notice.reason != _WAIVED]

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing worth a comment."""
        return not self.waivers and all(isinstance(line, wire.Notice) for line in self.lines())

    def lines(self) -> Iterator[wire.Line]:
        for found in self._lists().values():
            yield from found

    def add(self, lines: Iterable[wire.Line]) -> None:
        """Add screened lines, each once. Types that no report shows are skipped."""
        lists = self._lists()
        seen = {_identify(line) for line in self.lines()}
        for line in lines:
            if type(line) in lists and (identity := _identify(line)) not in seen:
                seen.add(identity)
                lists[type(line)].append(line)

    def add_history(self, memory: Memory) -> None:
        """Look up who else declared each record, if the repository holds it."""
        latest = {record.id: record.sha for record in self.records if record.id}
        declarers: dict[str, dict[str, Declarer]] = {}
        for found in memory.declarations(latest):
            declarer = Declarer(shown(found.author or ""), found.time or 0, found.sha or "")
            declarers.setdefault(found.ref, {}).setdefault(declarer.sha, declarer)
        for ref, by_commit in declarers.items():
            if by_commit.pop(latest[ref] or "", None) and by_commit:
                self.earlier[ref] = sorted(by_commit.values(), key=lambda each: each.time)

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


def gather_range(
    repo: Repository,
    text: str,
    *,
    piped: Sequence[wire.Record] | None = None,
    open_memory: OpenMemory | None = None,
    mine: bool | None = None,
    judge: JudgeOptions | None = None,
) -> Findings:
    """Check `A..B` with validation, the guard and the gate, and add the records on its files.

    `piped` records stand in for the repository's, as they do for the guard. `mine` is for the
    default `open_memory`. No judge is asked unless `judge` is given.
    """
    open_memory = open_memory or (lambda tips: Memory.open(repo, tips=tips, mine=mine))
    inspection = _Inspection(repo, text, piped, open_memory)
    commits = {sha: [shown(path) for path in paths] for sha, paths in inspection.changed.items()}
    findings = Findings(
        range=shown(text),
        commits=commits,
        paths=sorted({path for paths in commits.values() for path in paths}),
        declared={record.ref for record in inspection.declared},
    )
    findings.add(inspection.lines(judge))
    findings.add_history(inspection.memory)
    findings.at_tip = inspection.follow(findings.matches)
    return findings


def gather_memory(memory: Memory) -> Findings:
    """Gather every record, retired ones too."""
    records = [*memory.records(), *memory.retirements()]
    attach_chains(memory, records)
    findings = Findings(records=records, gaps=list(memory.gaps))
    findings.add_history(memory)
    return findings


def gather_lines(lines: Iterable[wire.Line]) -> Findings:
    """Gather a stream's lines. Its reader screened the records and diagnostics, but no others."""
    findings = Findings()
    findings.add(map(_screen_line, lines))
    return findings


def notice_unreported(lines: Sequence[wire.Line]) -> Iterator[wire.Notice]:
    """Yield a notice of the lines that no report shows, lest their absence be read as a pass."""
    tags = (line.__struct_config__.tag for line in lines if not isinstance(line, _REPORTED))
    if counts := Counter(tags):
        listed = ", ".join(counted(count, f"{tag} line") for tag, count in counts.items())
        yield wire.Notice("not-shown", f"a report has no place for {listed} of the stream")


class _Inspection:
    """The checks of one range."""

    def __init__(
        self,
        repo: Repository,
        text: str,
        piped: Sequence[wire.Record] | None,
        open_memory: OpenMemory,
    ) -> None:
        self._repo = repo
        self._text = text
        self._piped = None if piped is None else list(piped)
        self._span = resolve_range(repo, text)
        self._open = open_memory
        self.memory = self._open([self._span.tip])

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """Each commit's files. For a merge, those that differ from all of its parents."""
        commits = self._span.commits
        # Git would show a commit at the edge of a shallow clone as adding every file.
        edge = read_shallow_edge(self._repo)
        listing = list_changes(self._repo, [sha for sha in commits if sha not in edge])
        return {sha: [change.path for change in listing.of(sha)] for sha in commits}

    @cached_property
    def declared(self) -> list[wire.Record]:
        return self.memory.of_commits(self._span.commits)

    def lines(self, judge: JudgeOptions | None) -> Iterator[wire.Line]:
        commits, memory = self._span.commits, self.memory
        yield from self._span.gaps
        checked = validate.validate_commits(
            self._repo, commits, validate.read_rules(self._repo), lambda: memory
        )
        yield from (*checked.problems, *checked.gaps)
        yield from list_approvals(self.declared, memory.declared_by(commits))
        guard = Guard(self._open_with(self._repo.head), piped=self._piped)
        yield from guard.check(Proposal.from_range(self._repo, self._text), judge=judge).lines()
        yield from self._records()

    def follow(self, matches: Sequence[wire.Match]) -> dict[Location, Location]:
        return _follow_to_tip(self.memory, self._span.tip, map(Location.of, matches))

    def _records(self) -> Iterator[wire.Line]:
        # What the start has decided since the branch left it will bind the merged change too.
        start = self._repo.find_commit(self._text.partition("..")[0] or "HEAD")
        memory = self._open_with(start)
        yield from memory.gaps
        paths = sorted({path for paths in self.changed.values() for path in paths})
        unseen: list[wire.Line] = []
        if not paths:
            on_files = []
        elif self._piped is None:
            on_files = records_for_paths(memory, paths, report=unseen.append)
        else:
            on_files = narrow(self._piped, paths, memory)
        yield from unseen
        # A revert retires a record without naming it.
        lapsed = [record.ref for record in on_files if not in_force(record)]
        before = memory.seen_from([start]).by_refs(lapsed) if start and lapsed else []
        named = [ref for record in self.declared for ref in record.values("Supersedes")]
        ended = memory.by_refs([*named, *(record.ref for record in before if in_force(record))])
        retired = [record for record in ended if not in_force(record)]
        records = [*self.declared, *filter(in_force, on_files), *retired]
        attach_chains(memory, records)
        yield from records

    def _open_with(self, other: str | None) -> Memory:
        """Return the memory of the range's tip and `other` together."""
        tip = self._span.tip
        if other is None or self.memory.held([other]):
            return self.memory
        return self._open([other, tip])


def _follow_to_tip(
    memory: Memory, tip: str, locations: Iterable[Location]
) -> dict[Location, Location]:
    """Map lines of earlier commits to the tip, where a forge pins its annotations.

    A line that was rewritten keeps only its file, and one in a deleted file nothing.
    """
    repo = memory.repo

    @cache
    def diff(commit: str, path: str) -> tuple[str | None, list[Hunk]]:
        for name in (path, *memory.successors(path)):
            if has_path(repo, tip, name):
                old, new = read_file(repo, commit, path), read_file(repo, tip, name)
                return shown(name), hunks_between(old, new)
        return None, []

    followed = {}
    for location in locations:
        if location.commit and location.commit != tip and location.path and location.line:
            name, hunks = diff(location.commit, location.path)
            followed[location] = Location(tip, name, _shift(location.line, hunks) if name else None)
    return followed


def _shift(line: int, hunks: list[Hunk]) -> int | None:
    if any(hunk.start <= line < hunk.start + hunk.removed for hunk in hunks):
        return None
    return line + sum(hunk.added - hunk.removed for hunk in hunks if hunk.start < line)


def _identify(line: wire.Line) -> object:
    return (line.ref, line.sha) if isinstance(line, wire.Record) else json.encode(line)


def _screen_line(line: wire.Line) -> wire.Line:
    if isinstance(line, wire.Problem):
        line = screen_problem(line)
    elif not isinstance(line, wire.Match | wire.Approval):
        return line
    fields = {name: getattr(line, name) for name in line.__struct_fields__}
    return replace(line, **{name: _screen_value(value) for name, value in fields.items()})


def _screen_value(value: object) -> object:
    if isinstance(value, list):
        return [_screen_value(item) for item in value]
    return shown(value) if isinstance(value, str) else value
