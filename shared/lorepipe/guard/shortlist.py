"""Ranks rulings by nearness to a proposal, for a judge or an agent to read."""

from math import log
from typing import TYPE_CHECKING

from lorepipe.english.lexicon import FILLER, SYNONYMS
from lorepipe.english.terms import words
from lorepipe.guard.rulebook import Rulebook
from lorepipe.history.memory import Memory
from lorepipe.protocol.records import RuledOut

if TYPE_CHECKING:
    from lorepipe.search.embeddings import Meaning

Ranking = list[tuple[RuledOut, float, list[str]]]


_LENGTH_PULL = 0.4  # How far a long field is marked down, as BM25's b does.
_REASON_WEIGHT = 0.4
_HALF_SCORE = 2  # As many words that no other ruling has score 0.5.
_MOST_SIGNALS = 8


def rank_by_words(text: str, book: Rulebook) -> Ranking:
    """Rank every ruling, best first, with a score from 0 to 1 and the words in common."""
    spelling, weights = _query(text, book)
    count = book.size or 1
    usual = _count_terms([ruling.terms for ruling in book.corpus]) / count or 1
    usual_reason = _count_terms([ruling.reason_terms for ruling in book.corpus]) / count or 1
    named = set(text.translate(str.maketrans(".,;:()[]`'\"?!", " " * 13)).split())
    asked = set(weights)
    found = []
    for ruling in book.rulings:
        own, reason = ruling.terms.split(), ruling.reason_terms.split()
        shared = [term for term in own if term in asked]
        explained = [term for term in reason if term in asked and term not in shared]
        score, signals = 0.0, []
        if shared:
            score += sum([weights[term] for term in shared]) / _length(len(own), usual)
            signals.append(_signal("words", shared, spelling))
        if explained:
            weight = sum([weights[term] for term in explained])
            score += _REASON_WEIGHT * weight / _length(len(reason), usual_reason)
            signals.append(_signal("words of the reason", explained, spelling))
        score /= score + _HALF_SCORE
        if ruling.ref in named:
            score, signals = 1.0, [f"names the record {ruling.ref}", *signals]
        found.append((ruling, score, signals))
    return sorted(found, key=lambda one: (-one[1], one[0].ref, one[0].alternative))


def rerank_by_meaning(
    by_words: Ranking, text: str, meaning: "Meaning", memory: Memory | None
) -> Ranking:
    """Blend embeddings into a ranking, so that paraphrased rulings rise."""
    from lorepipe.search.embeddings import RELATED, blend

    alternatives = [(ruling.alternative,) for ruling, _, _ in by_words]
    cosines = meaning.nearness(text, alternatives, memory.cache_folder if memory else None)
    ranking = []
    for (ruling, score, signals), cosine in zip(by_words, cosines, strict=True):
        if cosine >= RELATED:
            signals = [*signals, f"near in meaning ({cosine:.2f})"]
        is_named = score == 1
        ranking.append((ruling, score if is_named else blend(score, cosine), signals))
    return sorted(ranking, key=lambda one: -one[1])


def _query(text: str, book: Rulebook) -> tuple[dict[str, str], dict[str, float]]:
    """Return how the text spells each term, and each term's weight."""
    said = {term: word.text for word in words(text) for term in (word.term, *word.parts)}
    alike = {other: said[term] for term in said for other in SYNONYMS.get(term, ())}
    spelling = {term: written for term, written in (alike | said).items() if term not in FILLER}
    total = 2 * book.size + 2  # A ruling has two fields.
    weights = {}
    for term, frequency in book.frequencies(spelling).items():
        weights[term] = log(total / (sum(frequency) or 1), total)
    return spelling, weights


def _count_terms(fields: list[str]) -> int:
    return sum([field.count(" ") + 1 for field in fields if field])


def _length(count: int, usual: float) -> float:
    return 1 - _LENGTH_PULL + _LENGTH_PULL * count / usual


def _signal(label: str, terms: list[str], spelling: dict[str, str]) -> str:
    written = dict.fromkeys([spelling[term] for term in terms[:_MOST_SIGNALS]])
    return f"{label}: {', '.join(written)}"
