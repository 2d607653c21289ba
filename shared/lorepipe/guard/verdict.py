"""A proposal against the rulebook: what does it revive, and what comes nearest?"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from lorepipe import wire
from lorepipe.guard.chronology import Chronology
from lorepipe.guard.hit import THRESHOLD, Hit
from lorepipe.guard.proposal import Proposal
from lorepipe.guard.rulebook import Rulebook
from lorepipe.history.memory import Memory
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.scope import overlapping
from lorepipe.protocol.screening import shown
from lorepipe.protocol.vocabulary import split_ruling
from lorepipe.wire import Candidate, Match, Record, Trailer

if TYPE_CHECKING:
    from lorepipe.search.meaning import Meaning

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
        from lorepipe.guard.nearest import ranked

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
            from lorepipe.guard import prose

            yield from prose.hits(self.proposal.words, self.proposal.source, self._book, floor)
        if self.proposal.files:
            from lorepipe.guard import diffs

            yield from diffs.hits(self.proposal.files, self._book, floor)

    def _tripped(self) -> Iterator[Match]:
        if not self.proposal.files or not (records := self._book.forbidding()):
            return
        from lorepipe.guard.tripwires import tripped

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
