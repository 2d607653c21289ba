"""Does a proposal in words revive a ruling? Each sentence is judged by itself.

How far one sentence agrees with one ruled-out alternative.

It is the share of the alternative said with the same stance, rare words counting for more, marked
down where the sentence is mostly about something that the ruling does not speak of.

The rulings nearest to a text, whatever it says about them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from math import log

from lorepipe.english.lexicon import FILLER, SYNONYMS
from lorepipe.english.sentences import sentences
from lorepipe.english.terms import Word, stem, words
from lorepipe.guard import negation
from lorepipe.guard.negation import CUE_TERMS, Said
from lorepipe.guard.rulebook import Hit, Rulebook, Weights, is_distinctive
from lorepipe.protocol.records import Ruling

_FOCUS = 0.4  # The part of the agreement that depends on the sentence being about little else.
_MENTION = 0.4  # What a word is worth when it is only documented, displayed or tested.
_NAME = 2  # How many other words a name is worth.
_OTHER_ACTION = 0.9  # What is left when the alternative's verb is not said.
_NEGATION = 0.3  # The weight of an alternative's own "not" or "drop".
_ASIDE = re.compile(r" \([^()]*+\)")


class Claim:
    """A sentence, by every term that an alternative might use for its words."""

    def __init__(self, said: list[Said], weights: Weights) -> None:
        self.said = list({(s.word, s.token, s.refused, s.topic): s for s in said}.values())
        self.by_term: dict[str, list[Said]] = defaultdict(list)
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
        self._weigh_piece = cache(self._piece_weight)

    def could_reach(self, ruling: Ruling, needed: float) -> bool:
        """False only if the agreement is below `needed`. Far cheaper than reading the ruling."""
        if not ruling.alternative.isascii():
            return True
        said = total = self._negation
        for piece in _plain(ruling.alternative).split():
            piece_said, piece_total = self._weigh_piece(piece)
            said += piece_said
            total += piece_total
        return said >= needed * total

    def agreement(self, ruling: Ruling) -> tuple[float, list[str]]:
        """From -1, for the opposite of the alternative, to 1; and the words that agree."""
        wanted = _wanted(ruling.alternative)
        coverage, shared = self._coverage(ruling, wanted)
        if coverage <= 0:
            return coverage, []
        focus = self._focus(ruling, shared)
        agreement = coverage * (1 - _FOCUS + _FOCUS * focus)
        if len(shared) == 1 and not is_distinctive(shared[0].word.term):
            agreement *= focus * focus  # One everyday word is chance, unless it is all there is.
        elif len(shared) == 1 < len(wanted) and _is_inflected(shared[0], ruling):
            agreement *= _MENTION
        if _is_action(wanted[0], ruling) and not self._saying(wanted[0].word):
            agreement *= _OTHER_ACTION
        return agreement, list(dict.fromkeys(one.word.text for one in shared))

    def _coverage(self, ruling: Ruling, wanted: list[Said]) -> tuple[float, list[Said]]:
        own_topics = {None, *negation.topics(ruling.terms.split()), *(w.topic for w in wanted)}
        total = agreed = 0.0
        shared: dict[str, Said] = {}
        for want in wanted:
            total += (weight := self._weight(want.word))
            said = self._saying(want.word)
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

    def _focus(self, ruling: Ruling, shared: list[Said]) -> float:
        """The share of what the sentence asks for that the ruling or its reason also says."""
        known = {*f"{ruling.terms} {ruling.reason_terms}".split(), *(s.word.term for s in shared)}
        terms = self._meant if any(one.refused for one in shared) else self._asked
        return sum(terms[term] for term in terms if term in known) / (sum(terms.values()) or 1)

    def _saying(self, word: Word) -> list[Said]:
        if word.term in self.by_term:
            return self.by_term[word.term]
        if word.parts and all(part in self.by_term for part in word.parts):
            return self.by_term[word.parts[-1]]
        return []

    def _weight(self, word: Word) -> float:
        is_name = (
            len(word.text) > 2 and word.text != word.text.lower() and is_distinctive(word.term)
        )
        return self._weights[word.term] * (_NAME if is_name else 1)

    def _piece_weight(self, piece: str) -> tuple[float, float]:
        """What the sentence says of it, and the least that it weighs in a reading."""
        said = total = 0.0
        for word in words(piece):
            if self._saying(word):
                said += self._weight(word)
                total += self._weight(word)
            elif word.term not in CUE_TERMS and "'" not in piece:
                total += self._weight(word)
        return said, total


def _plain(alternative: str) -> str:
    """Without asides, which no proposal repeats, or an opening capital, which marks no name."""
    if "(" in alternative:
        alternative = _ASIDE.sub("", alternative)
    if alternative[0].isupper() and alternative[1:].partition(" ")[0].islower():
        return alternative[0].lower() + alternative[1:]
    return alternative


@lru_cache(maxsize=1 << 14)
def _wanted(alternative: str) -> list[Said]:
    return negation.read(_plain(alternative))


def _is_action(first: Said, ruling: Ruling) -> bool:
    return first.token.endswith("ing") and ruling.alternative.lower().startswith(first.token)


def _is_inflected(said: Said, ruling: Ruling) -> bool:
    """A rare word can stand for a whole alternative as a name, and names do not inflect."""
    written = {word.text.lower() for word in words(ruling.alternative)}
    return not said.refused and said.word.text.lower() not in written


def hits(text: str, path: str | None, book: Rulebook, floor: float) -> Iterator[Hit]:
    """Every hit that scores at least `floor`. A ruling may be hit by several sentences."""
    weights = Weights(book)
    holding = cache(lambda term: book.holding([term]))
    for said, number in _readings(text):
        claim, line = Claim(said, weights), number if path else None
        named = _named(claim, book)
        for ruling in named:
            signals = [f"names the record {ruling.ref}"]
            yield Hit(ruling=ruling, score=1.0, signals=signals, path=path, line=line)
        for ruling in {ruling: None for term in claim.by_term for ruling in holding(term)}:
            if claim.could_reach(ruling, floor) and ruling not in named:
                score, shared = claim.agreement(ruling)
                if shared and score >= floor:
                    signals = ["words: " + ", ".join(shared)]
                    yield Hit(ruling=ruling, score=score, signals=signals, path=path, line=line)


def _readings(text: str) -> Iterator[tuple[list[Said], int]]:
    refuses = cache(negation.refuses_what_follows)
    for sentence, following in pairwise([*sentences(text), None]):
        if sentence and not any(map(refuses, filter(None, [sentence.lead, sentence.label]))):
            yield negation.read(sentence.text, following.text if following else ""), sentence.line


def _named(claim: Claim, book: Rulebook) -> list[Ruling]:
    """The rulings of records cited by id, unless they are cited in order to follow them."""
    named = book.of_refs({one.token for one in claim.said if not one.refused and not one.topic})
    followed = {ruling.ref for ruling in named if claim.agreement(ruling)[0] < 0}
    return [ruling for ruling in named if ruling.ref not in followed]


_LENGTH_PULL = 0.4  # How far a long field is marked down, as BM25's b does.
_REASON_WEIGHT = 0.4
_HALF_SCORE = 2  # As many words that no other ruling has score 0.5.
_MOST_SIGNALS = 8


def ranked(text: str, book: Rulebook) -> list[tuple[Ruling, float, list[str]]]:
    """Every ruling, best first, with a score from 0 to 1 and the words in common."""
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


def _query(text: str, book: Rulebook) -> tuple[dict[str, str], dict[str, float]]:
    """How the text writes each term, and what the term is worth."""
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
