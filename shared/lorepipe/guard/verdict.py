"""A proposal against the rulings: which does it revive, and where?"""

from collections.abc import Iterable, Sequence

from lorepipe.guard.chronology import Chronology
from lorepipe.guard.passages import Passage
from lorepipe.guard.rulings import Ruling
from lorepipe.guard.scoring import Hit, Scorer
from lorepipe.history.memory import Memory
from lorepipe.wire import Match


def find_matches(
    passages: Iterable[Passage], rulings: Sequence[Ruling], memory: Memory | None = None
) -> list[Match]:
    """Best first. A ruling matches once in each commit, at its strongest passage."""
    scorer = Scorer(rulings)
    best: dict[tuple[Ruling, str | None], Hit] = {}
    for passage in passages:
        for hit in scorer.hits(passage):
            key = hit.ruling, passage.commit
            if key not in best or hit.score > best[key].score:
                best[key] = hit
    hits = list(best.values())
    if memory and (commits := {commit for _, commit in best if commit}):
        chronology = Chronology(memory, commits)
        hits = [hit for hit in hits if chronology.binds(hit.ruling, hit.passage.commit)]
    return sorted(map(_as_match, hits), key=lambda match: (-match.score, match.record_id))


def _as_match(hit: Hit) -> Match:
    record = hit.ruling.record
    return Match(
        record_id=record.ref,
        sha=record.sha,
        alternative=hit.ruling.alternative,
        reason=hit.ruling.reason,
        score=round(hit.score, 3),
        signals=hit.signals,
        trust=record.trust,
        path=hit.passage.path,
        line=hit.passage.line,
        commit=hit.passage.commit,
    )
