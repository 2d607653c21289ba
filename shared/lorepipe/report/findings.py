"""What a report says, in any format, gathered from a range, a stream or a whole repository.

A range put through validation, the guard and the gate, as their own tools would.

Which records a reviewer is shown, in which order, and what of each.

Following a line from the commit that wrote it to the tip, where a forge pins its annotations.

What a stream holds that a report does not.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from msgspec import Struct, json
from msgspec.structs import replace

from lorepipe import wire
from lorepipe.briefing import CORE_KEYS, by_priority, card_of
from lorepipe.git.commits import resolve_range, shallow_edge
from lorepipe.git.patch import Hunk, hunks_between
from lorepipe.git.repository import GitError, Repository
from lorepipe.guard import check as proposals
from lorepipe.guard.check import Verdict, choose_rulebook
from lorepipe.history import validate
from lorepipe.history.memory import Memory
from lorepipe.history.query import attach_chains, narrow
from lorepipe.protocol.fold import in_force
from lorepipe.protocol.records import approvals
from lorepipe.protocol.screen import screen_problem, shown
from lorepipe.protocol.values import with_folders
from lorepipe.text import counted, decode_path, encode_path
from lorepipe.wire import Match, Record, Trailer


class Spot(NamedTuple):
    commit: str | None
    path: str | None
    line: int | None

    @classmethod
    def of(cls, match: Match) -> "Spot":
        return cls(match.commit, match.path, match.line)


def follow(memory: Memory, tip: str, spots: Iterable[Spot]) -> dict[Spot, Spot]:
    """A line that was rewritten keeps only its file, and one in a deleted file nothing."""

    def content(commit: str, path: str) -> bytes:
        return memory.repo.run("cat-file", "blob", f"{commit}:{os.fsdecode(encode_path(path))}")

    @cache
    def changes(commit: str, path: str) -> tuple[str | None, list[Hunk]]:
        for name in (path, *memory.successors(path)):
            try:
                return shown(name), hunks_between(content(commit, path), content(tip, name))
            except GitError:
                continue  # The tip has no such file.
        return None, []

    followed = {}
    for spot in spots:
        if spot.commit and spot.commit != tip and spot.path and spot.line:
            name, hunks = changes(spot.commit, spot.path)
            followed[spot] = Spot(tip, name, _shifted(spot.line, hunks) if name else None)
    return followed


def _shifted(line: int, hunks: list[Hunk]) -> int | None:
    if any(hunk.start <= line < hunk.start + hunk.removed for hunk in hunks):
        return None
    return line + sum(hunk.added - hunk.removed for hunk in hunks if hunk.start < line)


OpenMemory = Callable[[Sequence[str]], Memory]
"""Opens the memory of some tips."""

# Raw entries start with a colon, so no file's name can pass for a commit's id.
_LIST_CHANGES = ("diff-tree", "--stdin", "--root", "--raw", "--no-renames", "-r", "-c", "-z")


class Inspection:
    def __init__(
        self,
        repo: Repository,
        text: str,
        piped: Sequence[wire.Record] | None = None,
        open_memory: OpenMemory | None = None,
    ) -> None:
        self._repo = repo
        self._text = text
        self._piped = None if piped is None else list(piped)
        self._span = resolve_range(repo, text)
        self._open = open_memory or (lambda tips: Memory.open(repo, tips=tips))
        self._memory = self._open([self._span.tip])

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """Each commit's files. For a merge, those that differ from all of its parents."""
        changed: dict[str, list[str]] = {sha: [] for sha in self._span.commits}
        # Git would show a commit at the edge of a shallow clone as adding every file.
        asked = "".join(f"{sha}\n" for sha in changed.keys() - shallow_edge(self._repo))
        fields = iter(self._repo.run(*_LIST_CHANGES, stdin=asked.encode()).split(b"\0")[:-1])
        paths: list[str] = []
        for field in fields:
            if field.startswith(b":"):
                paths.append(decode_path(next(fields)))
            else:
                paths = changed[field.decode()]
        return changed

    @cached_property
    def declared(self) -> list[wire.Record]:
        return self._memory.of_commits(self._span.commits)

    def lines(self) -> Iterator[wire.Line]:
        commits, memory = self._span.commits, self._memory
        yield from self._span.gaps
        checked = validate.review_commits(
            self._repo, commits, validate.rules_of(self._repo), lambda: memory
        )
        yield from (*checked.problems, *checked.gaps)
        yield from approvals(self.declared, memory.declared_by(commits))
        yield from self._guard()
        yield from self._records()

    def follow(self, matches: Sequence[wire.Match]) -> dict[Spot, Spot]:
        return follow(self._memory, self._span.tip, map(Spot.of, matches))

    def _guard(self) -> Iterator[wire.Line]:
        proposal = proposals.of_range(self._repo, self._text)
        memory = self._with(self._repo.head)
        yield from proposal.gaps
        yield from Verdict(proposal, choose_rulebook(self._piped, [], memory), memory).matches()

    def _records(self) -> Iterator[wire.Line]:
        # What the start has decided since the branch left it will bind the merged change too.
        start = self._repo.find_commit(self._text.partition("..")[0] or "HEAD")
        memory = self._with(start)
        yield from memory.gaps
        paths = sorted({path for paths in self.changed.values() for path in paths})
        if not paths:
            on_files = []
        elif self._piped is None:
            on_files = memory.for_paths(paths)
        else:
            on_files = narrow(self._piped, paths, memory)
        # A revert retires a record without naming it.
        lapsed = [record.ref for record in on_files if not in_force(record)]
        before = memory.seen_from([start]).by_refs(lapsed) if start and lapsed else []
        named = [ref for record in self.declared for ref in record.values("Supersedes")]
        ended = memory.by_refs([*named, *(record.ref for record in before if in_force(record))])
        retired = [record for record in ended if not in_force(record)]
        records = [*self.declared, *filter(in_force, on_files), *retired]
        attach_chains(memory, records)
        yield from records

    def _with(self, other: str | None) -> Memory:
        tip = self._span.tip
        if other is None or self._memory.held([other]):
            return self._memory
        return self._open([other, tip])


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


_BOOKKEEPING = ("Record-Id", "Provenance", "CommitLore-Version", "X-Scope")


class Shelves(NamedTuple):
    standing: list[Record]
    """In force, and not the range's own. The most pertinent come first."""
    declared: list[Record]
    retired: list[Record]


def shelve(findings: Findings) -> Shelves:
    declared = [record for record in findings.records if record.ref in findings.declared]
    others = [record for record in findings.records if record.ref not in findings.declared]
    matched = {match.record_id for match in findings.matches}
    cards = by_priority(map(card_of, filter(in_force, others)), findings.paths, matched)
    retired = [record for record in others if not in_force(record)]
    return Shelves([card.record for card in cards], declared, retired)


def statements(record: Record, *, whole: bool = False) -> list[Trailer]:
    """The record's constraints. With `whole`, or if it has none, all else that it says too."""
    core = [trailer for trailer in record.trailers if trailer.key in CORE_KEYS]
    if core and not whole:
        return core
    return core + [t for t in record.trailers if t.key not in (*CORE_KEYS, *_BOOKKEEPING)]


def standing_of(record: Record) -> list[str]:
    """How far to rely on it, in a few words."""
    fate = f"superseded by {record.superseded_by}" if record.superseded_by else record.lifecycle
    trust = "content withheld" if record.trust == "blocked" else record.trust
    return [*([] if fate == "active" else [fate]), trust, *record.flags]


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
        """One file to pin the record to. A folder cannot take an annotation."""
        inside = (self._first_inside.get(path) for path in record.paths)
        return next(filter(None, inside), None) or next(filter(None, record.paths), None)


_SHOWN = (wire.Record, wire.Match, wire.Approval, wire.Problem)


def unshown(lines: Sequence[wire.Line]) -> Iterator[wire.Notice]:
    """Say which lines no report has a place for, so that their absence is not read as a pass."""
    tags = (line.__struct_config__.tag for line in lines if not isinstance(line, _SHOWN))
    if counts := Counter(tags):
        listed = ", ".join(counted(count, f"{tag} line") for tag, count in counts.items())
        yield wire.Notice("not-shown", f"a report has no place for {listed} of the stream")
