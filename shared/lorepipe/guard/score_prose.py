"""Scores a proposal in words against rulings, a sentence at a time.

A score is the share of the alternative that the sentence says with the same stance. Rare words
count for more, and a sentence that is mostly about something else counts for less.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from math import log

from lorepipe.english.lexicon import EVERYDAY, FILLER, SYNONYMS
from lorepipe.english.sentences import sentences
from lorepipe.english.terms import Word, stem, words
from lorepipe.guard import negation
from lorepipe.guard.cues import CUE_TERMS
from lorepipe.guard.negation import StatedWord
from lorepipe.guard.rulebook import Rulebook, RulingHit
from lorepipe.protocol.records import RuledOut

_FOCUS = 0.4  # The part of the agreement that depends on the sentence being about little else.
_MENTION = 0.4  # What a word is worth when it is only documented, displayed or tested.
_NAME = 2  # How many other words a name is worth.
_OTHER_ACTION = 0.9  # What is left when the alternative's verb is not said.
_NEGATION = 0.3  # The weight of an alternative's own "not" or "drop".
_PARENTHESIS = re.compile(r" \([^()]*+\)")


_EVERYDAY_WEIGHT = 0.25
_UNSEEN_RULINGS = 20  # Keeps a word that two of three rulings share from looking common.
_MATURE_MEMORY = 500
_MOST_CACHED = 1 << 14
_ROUNDING = 1e-9
_KOREAN_PARTICLES = "을를이가은는에의로와과"


def find_hits(text: str, path: str | None, book: Rulebook, floor: float) -> Iterator[RulingHit]:
    """Yield every hit that scores at least `floor`. Several sentences may hit one ruling."""
    weights = _Weights(book)
    holding = lru_cache(_MOST_CACHED)(lambda term: book.holding([term]))
    for said, number in _read_sentences(text):
        book.frequencies({one.word.term for one in said})  # One query, and not one a word.
        statement, line = _Statement(said, weights), number if path else None
        named = _find_cited(statement, book)
        for ruling in named:
            signals = [f"names the record {ruling.ref}"]
            yield RulingHit(ruling=ruling, score=1.0, signals=signals, path=path, line=line)
        held = (t for t, count in book.frequencies(statement.by_term).items() if count.alternatives)
        for ruling in {ruling: None for term in held for ruling in holding(term)}:
            if statement.could_reach(ruling, floor) and ruling not in named:
                score, shared = statement.agreement(ruling)
                if shared and score >= floor:
                    signals = ["words: " + ", ".join(shared)]
                    yield RulingHit(
                        ruling=ruling, score=score, signals=signals, path=path, line=line
                    )


class _Weights(dict[str, float]):
    """Each term's weight from 0 to 1, computed on first use. Rare terms weigh more."""

    def __init__(self, book: Rulebook) -> None:
        self._frequency = book.frequency
        self._total = book.size + _UNSEEN_RULINGS
        # The list of everyday words stands in for rarity until the memory is large enough to tell.
        known = book.size / (book.size + _MATURE_MEMORY)
        self._everyday = _EVERYDAY_WEIGHT + (1 - _EVERYDAY_WEIGHT) * known

    def __missing__(self, term: str) -> float:
        if len(self) > _MOST_CACHED:
            self.clear()
        rarity = log(self._total / (self._frequency(term).alternatives or 1), self._total)
        kind = 0 if term in FILLER else 1 if _is_distinctive(term) else self._everyday
        self[term] = rarity * kind
        return self[term]


class _Statement:
    """A sentence, indexed by every term that an alternative might use for its words."""

    def __init__(self, said: list[StatedWord], weights: _Weights) -> None:
        self.said = list({(s.word, s.token, s.refused, s.topic): s for s in said}.values())
        self.by_term: dict[str, list[StatedWord]] = defaultdict(list)
        for one in self.said:
            for term in (*SYNONYMS.get(one.word.term, [one.word.term]), *one.word.parts):
                self.by_term[term].append(one)
        for one, other in pairwise(said):  # "hard-code" says "hardcode".
            if one.token == other.token:
                self.by_term.setdefault(stem(one.word.text + other.word.text), [one])
        self._weights = weights
        self._negation = _NEGATION * any(one.refused for one in said)
        meant = [one for one in self.said if one.topic != "explains"]
        self._meant = {one.word.term: weights[one.word.term] for one in meant}
        self._asked = {s.word.term: weights[s.word.term] for s in meant if not s.refused}
        self._pieces: dict[str, tuple[float, float]] = {}

    def could_reach(self, ruling: RuledOut, needed: float) -> bool:
        """Whether the agreement may reach `needed`. Far cheaper than computing it."""
        if not ruling.alternative.isascii():
            return True
        said = total = self._negation
        for piece in _simplify(ruling.alternative).split():
            if piece not in self._pieces:
                self._pieces[piece] = self._piece_weight(piece)
            piece_said, piece_total = self._pieces[piece]
            said += piece_said
            total += piece_total
        if said < needed * total:
            return False
        shared = [one for word in words(ruling.alternative) for one in self._occurrences(word)]
        focus = max(_share_known(terms, ruling, shared) for terms in (self._meant, self._asked))
        return said * (1 - _FOCUS + _FOCUS * focus) >= needed * total - _ROUNDING

    def agreement(self, ruling: RuledOut) -> tuple[float, list[str]]:
        """Score a ruling from -1 (its opposite) to 1, and list the words that agree."""
        wanted = _read_alternative(ruling.alternative)
        coverage, shared = self._coverage(ruling, wanted)
        if coverage <= 0:
            return coverage, []
        focus = self._focus(ruling, shared)
        agreement = coverage * (1 - _FOCUS + _FOCUS * focus)
        if len(shared) == 1 and not _is_distinctive(shared[0].word.term):
            agreement *= focus * focus  # One everyday word is chance, unless it is all there is.
        elif len(shared) == 1 < len(wanted) and _is_inflected(shared[0], ruling):
            agreement *= _MENTION
        if _is_action(wanted[0], ruling) and not self._occurrences(wanted[0].word):
            agreement *= _OTHER_ACTION
        return agreement, list(dict.fromkeys(one.word.text for one in shared))

    def _coverage(
        self, ruling: RuledOut, wanted: list[StatedWord]
    ) -> tuple[float, list[StatedWord]]:
        own_topics = {None, *negation.find_topics(ruling.terms.split()), *(w.topic for w in wanted)}
        total = agreed = 0.0
        shared: dict[str, StatedWord] = {}
        for want in wanted:
            total += (weight := self._weight(want.word))
            said = self._occurrences(want.word)
            if want.word.term.isdigit() and "." in want.token:  # A version is said whole or not.
                said = [one for one in said if one.token == want.token]
            if alike := [one for one in said if one.refused == want.refused]:
                is_meant = any(one.topic in own_topics for one in alike)
                agreed += weight * (1 if is_meant else _MENTION)
                shared[want.word.term] = alike[0]
            elif said:
                agreed -= weight
        if any(want.refused for want in wanted):
            total += _NEGATION
            agreed += _NEGATION * any(one.refused for one in shared.values())
        return agreed / (total or 1), list(shared.values())

    def _focus(self, ruling: RuledOut, shared: list[StatedWord]) -> float:
        """Measure how much of what the sentence asks for is in the ruling or its reason."""
        terms = self._meant if any(one.refused for one in shared) else self._asked
        return _share_known(terms, ruling, shared)

    def _occurrences(self, word: Word) -> list[StatedWord]:
        if word.term in self.by_term:
            return self.by_term[word.term]
        if word.parts and all(part in self.by_term for part in word.parts):
            return self.by_term[word.parts[-1]]
        return []

    def _weight(self, word: Word) -> float:
        is_name = (
            len(word.text) > 2 and word.text != word.text.lower() and _is_distinctive(word.term)
        )
        return self._weights[word.term] * (_NAME if is_name else 1)

    def _piece_weight(self, piece: str) -> tuple[float, float]:
        """Return the weight of a piece's words that the sentence says, and its least total."""
        said = total = 0.0
        for word in words(piece):
            if self._occurrences(word):
                said += self._weight(word)
                total += self._weight(word)
            elif word.term not in CUE_TERMS and "'" not in piece:
                total += self._weight(word)
        return said, total


def _share_known(terms: dict[str, float], ruling: RuledOut, shared: list[StatedWord]) -> float:
    """Measure how much of the weight of `terms` is in a ruling, its reason or `shared`."""
    known = {*f"{ruling.terms} {ruling.reason_terms}".split(), *(s.word.term for s in shared)}
    return sum(terms[term] for term in terms if term in known) / (sum(terms.values()) or 1)


def _simplify(alternative: str) -> str:
    """Drop parentheses, which no proposal repeats, and an opening capital, which marks no name."""
    if "(" in alternative:
        alternative = _PARENTHESIS.sub("", alternative)
    if alternative[0].isupper() and alternative[1:].partition(" ")[0].islower():
        return alternative[0].lower() + alternative[1:]
    return alternative


@lru_cache(_MOST_CACHED)
def _read_alternative(alternative: str) -> list[StatedWord]:
    return negation.read(_simplify(alternative))


def _is_action(first: StatedWord, ruling: RuledOut) -> bool:
    return first.token.endswith("ing") and ruling.alternative.lower().startswith(first.token)


def _is_inflected(said: StatedWord, ruling: RuledOut) -> bool:
    """Whether the sentence uses another form of the word, which a name would not have."""
    written = {word.text.lower() for word in words(ruling.alternative)}
    return not said.refused and said.word.text.lower() not in written


def _read_sentences(text: str) -> Iterator[tuple[list[StatedWord], int]]:
    refuses = lru_cache(_MOST_CACHED)(negation.refuses_what_follows)
    for sentence, following in pairwise(chain(sentences(text), [None])):
        if sentence and not any(map(refuses, filter(None, [sentence.lead, sentence.label]))):
            yield negation.read(sentence.text, following.text if following else ""), sentence.line


def _find_cited(statement: _Statement, book: Rulebook) -> list[RuledOut]:
    """Find the rulings of records cited by id, unless the sentence cites them to follow them."""
    named = book.of_refs({one.token for one in statement.said if not one.refused and not one.topic})
    followed = {ruling.ref for ruling in named if statement.agreement(ruling)[0] < 0}
    return [ruling for ruling in named if ruling.ref not in followed]


def _is_distinctive(term: str) -> bool:
    """Whether a term is more than an everyday word, a number or an inflection."""
    if term.isascii():
        return term not in EVERYDAY and len(term) > 1 and not term.isdigit()
    is_inflection = any("\u3040" <= letter <= "\u309f" for letter in term)  # Hiragana.
    return not is_inflection and term[-1] not in _KOREAN_PARTICLES
