"""How far one sentence agrees with one ruled-out alternative.

It is the share of the alternative said with the same stance, rare words counting for more, marked
down where the sentence is mostly about something that the ruling does not speak of.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache
from itertools import pairwise

from lorepipe.guard import stance
from lorepipe.guard.lexicon import SYNONYMS
from lorepipe.guard.stance import Said
from lorepipe.guard.tokens import CUE_TERMS
from lorepipe.guard.weights import Weights, is_distinctive
from lorepipe.protocol.rulings import Ruling
from lorepipe.protocol.words import Word, stem, words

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
        own_topics = {None, *stance.topics(ruling.terms.split()), *(w.topic for w in wanted)}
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
    return stance.read(_plain(alternative))


def _is_action(first: Said, ruling: Ruling) -> bool:
    return first.token.endswith("ing") and ruling.alternative.lower().startswith(first.token)


def _is_inflected(said: Said, ruling: Ruling) -> bool:
    """A rare word can stand for a whole alternative as a name, and names do not inflect."""
    written = {word.text.lower() for word in words(ruling.alternative)}
    return not said.refused and said.word.text.lower() not in written
