"""A proposal against the rulebook: what does it revive, and what comes nearest?

What is to be judged: words, a diff, or a change that git holds.

Which rules a commit could have known of, and did not set aside on purpose.

Choosing the records that guard, from a pipe or from the repository.

Added lines that a record forbids outright.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from lorepipe import wire
from lorepipe.errors import LorepipeError
from lorepipe.git.commits import (
    Commit,
    Range,
    existing_commits,
    find_trunk,
    read_commits,
    resolve_range,
)
from lorepipe.git.patch import (
    Changes,
    FilePatch,
    commit_changes,
    read_patch,
    staged_changes,
    uncommitted_changes,
)
from lorepipe.git.repository import Repository
from lorepipe.guard.rulebook import THRESHOLD, Hit, Rulebook
from lorepipe.history.memory import Memory
from lorepipe.history.query import narrow
from lorepipe.protocol.keys import split_ruling, values
from lorepipe.protocol.records import Ruling
from lorepipe.protocol.screen import shown
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import Tripwire, overlapping, parse_moment
from lorepipe.wire import Candidate, Gap, Match, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning


_NONE = " (nothing to check)"


class Proposal(Struct):
    description: str
    words: str = ""
    source: str | None = None
    """The file that the words came from."""
    files: list[FilePatch] = []
    gaps: list[Gap] = []
    commits: list[str] = []
    """Those that git was asked for, parents first."""

    def as_text(self, commit: str | None = None) -> str:
        """The words, or the code that the change adds: all of it, or one commit's."""
        if self.words:
            return self.words
        from lorepipe.guard.score_diff import evidence_text

        return evidence_text([file for file in self.files if commit in (None, file.commit)])


def of_words(text: str, path: str | None = None) -> Proposal:
    if not text.strip():
        raise LorepipeError("the proposal is empty; say what you mean to do")
    return Proposal(f"the proposal in {path}" if path else "the proposal", text, path)


def of_diff(raw: bytes, name: str) -> Proposal:
    return _of_changes(f"the diff in {name}", Changes(list(read_patch(raw, name))))


def of_staged(repo: Repository) -> Proposal:
    return _of_changes("the staged changes", staged_changes(repo))


def of_range(repo: Repository, text: str) -> Proposal:
    span = resolve_range(repo, text)
    return _of_commits(repo, f"the commits of {text}" + ("" if span.commits else _NONE), span)


def of_current_work(repo: Repository) -> Proposal:
    """The first that exists: uncommitted changes, the branch's commits since trunk, HEAD."""
    if changes := uncommitted_changes(repo):
        return _of_changes("the uncommitted changes", changes)
    if repo.head is None:
        raise LorepipeError("there is no change or commit to check; give --proposal or --diff")
    if (trunk := find_trunk(repo)) and (span := resolve_range(repo, f"{trunk}..HEAD")).commits:
        return _of_commits(repo, f"the branch's commits since {trunk}", span)
    if repo.find_commit("HEAD^2"):
        span = resolve_range(repo, "HEAD^..HEAD")
        return _of_commits(repo, "HEAD and the commits that it merged", span)
    return _of_commits(repo, "HEAD", Range(repo.head, [repo.head], []))


def _of_commits(repo: Repository, description: str, span: Range) -> Proposal:
    changes = commit_changes(repo, span.commits)
    gaps = span.gaps + changes.gaps
    return Proposal(description, files=changes.files, gaps=gaps, commits=span.commits)


def _of_changes(description: str, changes: Changes) -> Proposal:
    described = description if changes else description + _NONE
    return Proposal(described, files=changes.files, gaps=changes.gaps)


class Chronology:
    def __init__(self, memory: Memory, names: set[str]) -> None:
        """`names` are the commits that will be asked about, as the proposal writes them."""
        self._memory = memory
        shas = existing_commits(memory.repo, sorted(names))
        found = {commit.sha: commit for commit in read_commits(memory.repo, list(shas.values()))}
        self._commits = {name: found[sha] for name, sha in shas.items()}

    def binds(self, record: Record, rule: Trailer, name: str | None) -> bool:
        """Every rule binds a change that is no commit of this repository."""
        if name is None or not (commit := self._commits.get(name)):
            return True
        for declaration in self._memory.declared_by([commit.sha]):
            if record.ref in (declaration.ref, *values(declaration.trailers, "Supersedes")):
                return False
        return any(self._is_older(sha, time, commit) for sha, time in self._origins(record, rule))

    def _origins(self, record: Record, rule: Trailer) -> list[tuple[str | None, float | None]]:
        """Where and when the rule was stated. Its record may have been declared again since."""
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


Found = TypeVar("Found", bound=wire.Ruling)

_FOLDED_AT_ONCE = 64


class Verdict:
    """Each scorer is imported where it is used: a hook needs one, and pays for every pattern."""

    def __init__(self, proposal: Proposal, book: Rulebook, memory: Memory | None = None) -> None:
        self.proposal = proposal
        self._book = book
        self._memory = memory

    def matches(self, threshold: float = THRESHOLD) -> list[Match]:
        """Tripwires, then the best first. A ruling matches once a commit, where it is strongest."""
        hits = list(self._hits(threshold)) if self._book.count else []
        records = self._book.records({hit.ruling for hit in hits})
        best: dict[tuple[Ruling, str | None], Match] = {}
        for hit in hits:
            if record := records.get(hit.ruling):
                match = _line(Match, hit, record, self._score(hit, record))
                rival = best.get(key := (hit.ruling, hit.commit))
                is_best = match.score > rival.score if rival else match.score >= threshold
                if is_best and self._binds(record, hit):
                    best[key] = match
        by_strength = sorted(best.values(), key=lambda m: (-m.score, m.record_id, m.alternative))
        return [*self._tripped(), *by_strength]

    def candidates(
        self, count: int, commit: str | None = None, meaning: "Meaning | None" = None
    ) -> list[Candidate]:
        """The nearest rulings, whatever their score. `commit` selects one commit's change."""
        from lorepipe.guard.score_prose import ranked

        text = self.proposal.as_text(commit)
        nearest = ranked(text, self._book)
        if meaning:
            from lorepipe.guard.paraphrases import reranked

            nearest = reranked(nearest, text, meaning, self._memory)
        ranking = iter(nearest)
        found: list[Candidate] = []
        while len(found) < count and (some := list(islice(ranking, _FOLDED_AT_ONCE))):
            records = self._book.records([ruling for ruling, _, _ in some])
            for ruling, score, signals in some:
                hit = Hit(ruling=ruling, score=score, signals=signals, commit=commit)
                if (record := records.get(ruling)) and self._binds(record, hit):
                    found.append(_line(Candidate, hit, record, score))
        return found[:count]

    def _hits(self, floor: float) -> Iterator[Hit]:
        if self.proposal.words:
            from lorepipe.guard import score_prose

            yield from score_prose.hits(
                self.proposal.words, self.proposal.source, self._book, floor
            )
        if self.proposal.files:
            from lorepipe.guard import score_diff

            yield from score_diff.hits(self.proposal.files, self._book, floor)

    def _tripped(self) -> Iterator[Match]:
        if not self.proposal.files or not (records := self._book.forbidding()):
            return

        rules = {(r.ref, t): r for r in records for t in r.trailers if t.key == "X-Forbid"}
        for (_, rule), record in rules.items():
            for match in tripped(self.proposal.files, record, rule.value):
                if not self._chronology or self._chronology.binds(record, rule, match.commit):
                    yield match

    def _score(self, hit: Hit, record: Record) -> float:
        if hit.distant_score is None or not record.paths:
            return hit.score
        is_touched = overlapping(self._touched[hit.commit])
        return hit.score if any(map(is_touched, record.paths)) else hit.distant_score

    def _binds(self, record: Record, hit: Hit) -> bool:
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
    def _chronology(self) -> Chronology | None:
        commits = {file.commit for file in self.proposal.files if file.commit}
        return Chronology(self._memory, commits) if self._memory and commits else None


def _line(kind: type[Found], hit: Hit, record: Record, score: float) -> Found:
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


def choose_rulebook(
    piped: list[Record] | None, paths: Sequence[str], memory: Memory | None
) -> Rulebook:
    """From the piped records if there are any, else the repository's; for `paths` if any."""
    if piped is not None or memory is None:
        return Rulebook.of_records(narrow(piped or [], paths, memory), memory)
    if paths:
        return Rulebook.of_records(memory.for_paths(paths), memory)
    return Rulebook.of_memory(memory)


def tripped(files: Sequence[FilePatch], record: Record, value: str) -> Iterator[Match]:
    """A match for each added line that `record`'s `X-Forbid: value` names."""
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
                    reason=_reason(record),
                    score=1.0,
                    signals=[f"X-Forbid: {tripwire.glob} | {tripwire.text}"],
                    trust=record.trust,
                    basis="tripwire",
                    path=shown(file.path),
                    line=line.number,
                    commit=file.commit,
                )


def _reason(record: Record) -> str:
    """A tripwire states no reason of its own, so its record's serves."""
    reasons = [split_ruling(value)[1] for value in record.values("Ruled-out")]
    return next(
        filter(None, [*reasons, *record.values("Warn"), *record.values("Limit")]), record.subject
    )
