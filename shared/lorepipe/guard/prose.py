"""Does a proposal in words revive a ruling?

A sentence scores by how much of the alternative it says with the same stance, rare words counting
for more, and by how much of the sentence the ruling accounts for.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from lorepipe.guard import stance
from lorepipe.guard.hit import THRESHOLD, Hit
from lorepipe.guard.lexicon import SYNONYMS
from lorepipe.guard.rulebook import Rulebook
from lorepipe.guard.sentences import sentences
from lorepipe.guard.stance import Said
from lorepipe.guard.weights import Weights, is_distinctive
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.words import Word, stem

CUT = 0.5
"""The agreement that scores THRESHOLD."""
_FOCUS = 0.4  # The part of the agreement that depends on the sentence being about little else.
_MENTION = 0.4  # What a word is worth when it is only documented, displayed or tested.
_NEGATION = 0.3  # The weight of an alternative's own "not" or "drop".


def hits(text: str, path: str | None, book: Rulebook, floor: float) -> Iterator[Hit]:
    """Every hit that scores at least `floor`. A ruling may be hit by several sentences."""
    scorer = _Scorer(book)
    for said, line in _claims(text):
        for ruling, score, signals in scorer.score(_Claim(said), floor):
            yield Hit(
                ruling=ruling, score=score, signals=signals, path=path, line=line if path else None
            )


def scaled(agreement: float) -> float:
    if agreement < CUT:
        return THRESHOLD * agreement / CUT
    return THRESHOLD + (1 - THRESHOLD) * (agreement - CUT) / (1 - CUT)


def _claims(text: str) -> Iterator[tuple[list[Said], int]]:
    refuses = cache(stance.refuses_what_follows)
    for sentence, following in pairwise([*sentences(text), None]):
        if sentence and not (sentence.lead and refuses(sentence.lead)):
            after = following.text if following else ""
            yield stance.read(sentence.text, after), sentence.line


class _Claim:
    """A sentence, by every term that an alternative might use for its words."""

    def __init__(self, said: list[Said]) -> None:
        self.said = said
        self.has_refusal = any(one.refused for one in said)
        self.terms = sorted({one.word.term for one in said})
        self.asked = sorted({s.word.term for s in said if not s.refused and s.topic != "explains"})
        self.by_term: dict[str, list[Said]] = defaultdict(list)
        for one in {(s.word, s.refused, s.topic): s for s in said}.values():
            for term in (*SYNONYMS.get(one.word.term, [one.word.term]), *one.word.parts):
                self.by_term[term].append(one)
        for one, other in pairwise(said):  # "hard-code" says "hardcode".
            if one.token == other.token:
                self.by_term.setdefault(stem(one.word.text + other.word.text), [one])

    def saying(self, word: Word) -> list[Said]:
        if word.term in self.by_term:
            return self.by_term[word.term]
        if word.parts and all(part in self.by_term for part in word.parts):
            return self.by_term[word.parts[-1]]
        return []


class _Scorer:
    def __init__(self, book: Rulebook) -> None:
        self._book = book
        self._weights = Weights(book)
        self._refs = {ruling.ref for ruling in book.rulings}
        self._wanted = cache(_wanted)
        self._least_weight = cache(self._sum_of_terms)

    def score(self, claim: _Claim, floor: float) -> Iterator[tuple[Ruling, float, list[str]]]:
        named = self._named(claim)
        for ruling in named:
            yield ruling, 1.0, [f"names the record {ruling.ref}"]
        for ruling in self._within_reach(claim, floor):
            agreement, shared = self._agreement(ruling, claim)
            if agreement > 0 and (score := scaled(agreement)) >= floor and ruling not in named:
                yield ruling, score, ["words: " + ", ".join(dict.fromkeys(shared))]

    def _named(self, claim: _Claim) -> list[Ruling]:
        """The rulings of records cited by id, unless they are cited in order to follow them."""
        refs = {s.token for s in claim.said if not s.refused and not s.topic} & self._refs
        named = [ruling for ruling in self._book.rulings if ruling.ref in refs] if refs else []
        followed = {ruling.ref for ruling in named if self._agreement(ruling, claim)[0] < 0}
        return [ruling for ruling in named if ruling.ref not in followed]

    def _within_reach(self, claim: _Claim, floor: float) -> Iterator[Ruling]:
        """Those that could score `floor`, told from stored terms: reading a ruling costs more."""
        shared: dict[Ruling, float] = defaultdict(float)
        for term in claim.by_term:
            weight = self._weights[term]
            for ruling in self._book.by_term.get(term, ()):
                shared[ruling] += weight
        needed = min(floor / THRESHOLD, 1) * CUT
        bonus = _NEGATION if claim.has_refusal else 0
        for ruling, weight in shared.items():
            if weight + bonus >= needed * (
                self._least_weight(ruling.alternative, ruling.terms) + bonus
            ):
                yield ruling

    def _sum_of_terms(self, alternative: str, terms: str) -> float:
        """No more than the alternative's words weigh."""
        if "_" in alternative or not alternative.isascii() or _has_camel_case(alternative):
            return 0  # Its terms are not its words.
        return sum([self._weights[term] for term in terms.split() if term not in stance.CUE_TERMS])

    def _agreement(self, ruling: Ruling, claim: _Claim) -> tuple[float, list[str]]:
        """From -1, for the opposite of the alternative, to 1; and the words that agree."""
        wanted = self._wanted(ruling.alternative)
        known = f"{ruling.terms} {ruling.reason_terms}".split()
        own_topics = {None, *stance.topics(ruling.terms.split()), *(w.topic for w in wanted)}
        total = agreed = 0.0
        shared: list[Said] = []
        for want in wanted:
            weight = self._weights[want.word.term]
            total += weight
            said = claim.saying(want.word)
            if alike := [one for one in said if one.refused == want.refused]:
                is_meant = any(one.topic in own_topics for one in alike)
                agreed += weight * (1 if is_meant else _MENTION)
                shared.append(alike[0])
            elif said:
                agreed -= weight
        if any(want.refused for want in wanted):
            total += _NEGATION
            agreed += _NEGATION * any(one.refused for one in shared)
        if agreed <= 0:
            return agreed / (total or 1), []
        focus = self._focus(claim, {*known, *(one.word.term for one in shared)})
        agreement = agreed / total * (1 - _FOCUS + _FOCUS * focus)
        if len(shared) == 1 and not shared[0].refused and not is_distinctive(shared[0].word.term):
            agreement *= focus * focus  # One everyday word is chance, unless it is all there is.
        return agreement, [one.word.text for one in shared]

    def _focus(self, claim: _Claim, known: set[str]) -> float:
        """The share of what the sentence asks for that the ruling or its reason also says."""
        terms = claim.asked or claim.terms
        total = sum(self._weights[term] for term in terms)
        return sum(self._weights[term] for term in terms if term in known) / (total or 1)


def _has_camel_case(text: str) -> bool:
    return any(word[1:] != word[1:].lower() and not word.isupper() for word in text.split())


def _wanted(alternative: str) -> list[Said]:
    return list({s.word.term: s for s in reversed(stance.read(alternative))}.values())[::-1]
