"""The guard: checks a proposal against the rulings and tripwires in force.

Every route (the tool, hooks, MCP, reports and CI) builds a `Guard`, so all give one answer. The
scorers and the judge are imported where they are used, since a hook needs at most one of them.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec import Struct

from lorepipe import wire
from lorepipe.git.commits import Commit, find_commits, read_commits
from lorepipe.git.patch import FilePatch
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import THRESHOLD, Rulebook, RulingHit
from lorepipe.history.memory import Memory
from lorepipe.history.query import narrow, records_for_paths
from lorepipe.protocol.keys import split_ruling, values
from lorepipe.protocol.records import RuledOut
from lorepipe.protocol.screen import shown
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import ROOT, Tripwire, overlapping, parse_moment
from lorepipe.wire import Candidate, Gap, Match, Notice, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

Found = TypeVar("Found", bound=wire.Ruling)

_FOLDED_AT_ONCE = 64
_NESTED = Notice("judge-skipped", "the judge was not asked, since a model command started this run")


class JudgeOptions(NamedTuple):
    """Which command gives a second opinion, and how many seconds it has."""

    command: str | None = None
    """None means the clone's `commitlore.judge`, and an empty one means no judge."""
    timeout: float = 60


class CheckResult(Struct):
    """What the guard found. `gaps` include the proposal's own."""

    matches: list[Match] = []
    candidates: list[Candidate] = []
    notices: list[Notice] = []
    gaps: list[Gap] = []

    def lines(self) -> list[wire.Line]:
        return [*self.gaps, *self.notices, *self.matches, *self.candidates]


class Guard:
    """Checks proposals against a repository's records, or against `piped` ones instead.

    `paths` keeps only the records that cover them. `tripwires_only` leaves the rulings out.
    `budget` is the most seconds that a path query may spend on following moved functions.
    """

    def __init__(
        self,
        memory: Memory | None,
        *,
        piped: Sequence[Record] | None = None,
        paths: Sequence[str] = (),
        tripwires_only: bool = False,
        budget: float | None = None,
    ) -> None:
        self._memory = memory
        self._budget = budget
        self._remarks: list[Gap | Notice] = []
        paths = [] if ROOT in paths else paths
        if piped is not None or memory is None:
            self._book = Rulebook.of_records(narrow(list(piped or ()), paths, memory), memory)
        elif tripwires_only:
            self._book = Rulebook([], memory.by_refs, forbidding=memory.refs_with("X-Forbid"))
        elif paths:
            self._book = Rulebook.of_records(self._records_for(paths), memory)
        else:
            self._book = Rulebook.of_memory(memory)

    @property
    def ruling_count(self) -> int:
        return self._book.count

    def check(
        self, proposal: Proposal, *, threshold: float = THRESHOLD, judge: JudgeOptions | None = None
    ) -> CheckResult:
        """Find the tripwires that a proposal trips, then the rulings that it revives."""
        comparison = _Comparison(proposal, self._book, self._memory, self._records_for)
        result = CheckResult(comparison.matches(threshold), gaps=list(proposal.gaps))
        if judge:
            self._ask_judge(judge, comparison, result)
        return self._finish(result)

    def shortlist(self, proposal: Proposal, count: int) -> CheckResult:
        """List the `count` rulings nearest to a proposal as candidates, whatever their score."""
        commit = proposal.commits[0] if len(proposal.commits) == 1 else None
        candidates = _Comparison(proposal, self._book, self._memory, self._records_for).candidates(
            count, commit
        )
        return self._finish(CheckResult(candidates=candidates, gaps=list(proposal.gaps)))

    def _ask_judge(
        self, options: JudgeOptions, comparison: "_Comparison", result: CheckResult
    ) -> None:
        repo = self._memory.repo if self._memory else None
        configured = repo.config.local("commitlore.judge") if repo else None
        if not (command := configured if options.command is None else options.command):
            return
        from lorepipe.guard.judge import Judge
        from lorepipe.model_command import NESTED

        # The judge may be an agent that runs the guard, which would ask the judge, without end.
        if os.environ.get(NESTED):
            result.notices.append(_NESTED)
            return
        judge = Judge(command, options.timeout, repo)
        lines = judge.review(comparison.proposal, result.matches, comparison.candidates)
        result.matches = [line for line in lines if isinstance(line, Match)]
        result.gaps += [line for line in lines if isinstance(line, Gap)]

    def _records_for(self, paths: Sequence[str]) -> list[Record]:
        if self._memory is None:
            return []
        return records_for_paths(
            self._memory, paths, budget=self._budget, report=self._remarks.append
        )

    def _finish(self, result: CheckResult) -> CheckResult:
        """Add what the path queries reported, and a count of the blocked records."""
        result.gaps += [line for line in self._remarks if isinstance(line, Gap)]
        result.notices += [line for line in self._remarks if isinstance(line, Notice)]
        if count := len(self._book.withheld):
            result.notices.append(Notice("withheld", f"blocked records near the proposal: {count}"))
        return result


class _Chronology:
    """Decides which rules apply to a commit: the older ones that it does not supersede."""

    def __init__(self, memory: Memory, names: set[str]) -> None:
        """Look up the commits that will be asked about, named as the proposal writes them."""
        self._memory = memory
        shas = find_commits(memory.repo, sorted(names))
        found = {commit.sha: commit for commit in read_commits(memory.repo, list(shas.values()))}
        self._commits = {name: found[sha] for name, sha in shas.items()}

    def binds(self, record: Record, rule: Trailer, name: str | None) -> bool:
        """Whether a rule applies to a commit. All apply to one that this repository lacks."""
        if name is None or not (commit := self._commits.get(name)):
            return True
        for declaration in self._memory.declared_by([commit.sha]):
            if record.ref in (declaration.ref, *values(declaration.trailers, "Supersedes")):
                return False
        return any(self._is_older(sha, time, commit) for sha, time in self._origins(record, rule))

    def _origins(self, record: Record, rule: Trailer) -> list[tuple[str | None, float | None]]:
        """List where and when the rule was stated, since its record may be declared again."""
        stated: list[tuple[str | None, float | None]] = [
            (declaration.sha, declaration.time)
            for declaration in self._memory.declarations([record.ref])
            for value in map(mask, values(declaration.trailers, rule.key))
            if rule.value in (value, split_ruling(value)[0])
        ]
        time = parse_moment(record.committed_at) if record.committed_at else None
        return stated or [(record.sha, time)]

    def _is_older(self, sha: str | None, time: float | None, commit: Commit) -> bool:
        if sha == commit.sha:
            return False
        if sha and len(self._memory.held([sha, commit.sha])) == 2:
            if self._memory.precedes(sha, commit.sha):
                return True
            if self._memory.precedes(commit.sha, sha):
                return False
        return time is None or time < commit.time


class _Comparison:
    """One proposal compared with one rulebook."""

    def __init__(
        self,
        proposal: Proposal,
        book: Rulebook,
        memory: Memory | None,
        records_for: Callable[[Sequence[str]], list[Record]],
    ) -> None:
        self.proposal = proposal
        self._book = book
        self._refs_on = cache(
            lambda commit: {r.ref for r in records_for(sorted(self._touched[commit]))}
        )
        self._memory = memory

    def matches(self, threshold: float = THRESHOLD) -> list[Match]:
        """List tripped tripwires, then revived rulings, best first and once a commit each."""
        hits = list(self._hits(threshold)) if self._book.count else []
        records = self._book.records({hit.ruling for hit in hits})
        best: dict[tuple[RuledOut, str | None], Match] = {}
        for hit in hits:
            if record := records.get(hit.ruling):
                match = _build_line(Match, hit, record, self._score(hit, record))
                rival = best.get(key := (hit.ruling, hit.commit))
                is_best = match.score > rival.score if rival else match.score >= threshold
                if is_best and self._binds(record, hit):
                    best[key] = match
        by_strength = sorted(best.values(), key=lambda m: (-m.score, m.record_id, m.alternative))
        return [*self._match_tripwires(), *by_strength]

    def candidates(
        self, count: int, commit: str | None = None, meaning: "Meaning | None" = None
    ) -> list[Candidate]:
        """List the nearest rulings, whatever their score. `commit` selects one commit's change."""
        from lorepipe.guard.shortlist import rank_by_words, rerank_by_meaning

        text = self.proposal.as_text(commit)
        nearest = rank_by_words(text, self._book)
        if meaning:
            nearest = rerank_by_meaning(nearest, text, meaning, self._memory)
        ranking = iter(nearest)
        found: list[Candidate] = []
        while len(found) < count and (some := list(islice(ranking, _FOLDED_AT_ONCE))):
            records = self._book.records([ruling for ruling, _, _ in some])
            for ruling, score, signals in some:
                hit = RulingHit(ruling=ruling, score=score, signals=signals, commit=commit)
                if (record := records.get(ruling)) and self._binds(record, hit):
                    found.append(_build_line(Candidate, hit, record, score))
        return found[:count]

    def _hits(self, floor: float) -> Iterator[RulingHit]:
        if self.proposal.words:
            from lorepipe.guard import score_prose

            yield from score_prose.find_hits(
                self.proposal.words, self.proposal.source, self._book, floor
            )
        if self.proposal.files:
            from lorepipe.guard import score_diff

            yield from score_diff.find_hits(self.proposal.files, self._book, floor)

    def _match_tripwires(self) -> Iterator[Match]:
        if not self.proposal.files or not (records := self._book.forbidding()):
            return

        rules = {(r.ref, t): r for r in records for t in r.trailers if t.key == "X-Forbid"}
        for (_, rule), record in rules.items():
            for match in _match_tripwire(self.proposal.files, record, rule.value):
                if not self._chronology or self._chronology.binds(record, rule, match.commit):
                    yield match

    def _score(self, hit: RulingHit, record: Record) -> float:
        """Return a hit's score, lowered if its record covers none of the changed files."""
        if hit.distant_score is None or not record.paths:
            return hit.score
        is_touched = overlapping(self._touched[hit.commit])
        is_near = any(map(is_touched, record.paths)) or record.ref in self._refs_on(hit.commit)
        return hit.score if is_near else hit.distant_score

    def _binds(self, record: Record, hit: RulingHit) -> bool:
        rule = Trailer("Ruled-out", hit.ruling.alternative)
        return not self._chronology or self._chronology.binds(record, rule, hit.commit)

    @cached_property
    def _touched(self) -> dict[str | None, set[str]]:
        """Each commit's files, under their names then and today's, which records go by."""
        touched: dict[str | None, set[str]] = {}
        for file in self.proposal.files:
            names = touched.setdefault(file.commit, set())
            names.update(filter(None, [file.path, file.old_path]))
            if file.commit and self._memory:
                names.update(self._memory.successors(file.path))
        return touched

    @cached_property
    def _chronology(self) -> _Chronology | None:
        commits = {file.commit for file in self.proposal.files if file.commit}
        return _Chronology(self._memory, commits) if self._memory and commits else None


def _build_line(kind: type[Found], hit: RulingHit, record: Record, score: float) -> Found:
    # The index also holds reasons from declarations that the screened record does not include.
    rulings = map(split_ruling, record.values("Ruled-out"))
    reasons = [reason for alternative, reason in rulings if alternative == hit.ruling.alternative]
    return kind(
        record_id=record.ref,
        sha=record.sha,
        alternative=hit.ruling.alternative,
        reason=hit.ruling.reason if hit.ruling.reason in reasons else reasons[0],
        score=round(score, 3),
        signals=[shown(signal) for signal in hit.signals],
        trust=record.trust,
        path=hit.path and shown(hit.path),
        line=hit.line,
        commit=hit.commit,
    )


def _match_tripwire(files: Sequence[FilePatch], record: Record, value: str) -> Iterator[Match]:
    """Yield a match for each added line that `record`'s `X-Forbid: value` names."""
    if not (tripwire := Tripwire.parse(value)):
        return
    for file in files:
        lines = [line for line in file.added if tripwire.text in line.text]
        if lines and tripwire.watches(file.path):
            for line in lines:
                yield Match(
                    record_id=record.ref,
                    sha=record.sha,
                    alternative=tripwire.text,
                    reason=_tripwire_reason(record),
                    score=1.0,
                    signals=[f"X-Forbid: {tripwire.glob} | {tripwire.text}"],
                    trust=record.trust,
                    basis="tripwire",
                    path=shown(file.path),
                    line=line.number,
                    commit=file.commit,
                )


def _tripwire_reason(record: Record) -> str:
    """Take a reason from a tripwire's record, since a tripwire states none."""
    reasons = [split_ruling(value)[1] for value in record.values("Ruled-out")]
    return next(
        filter(None, [*reasons, *record.values("Warn"), *record.values("Limit")]), record.subject
    )
