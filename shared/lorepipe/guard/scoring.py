"""How much of a ruled-out alternative a passage says, counting rare words for more."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.guard.passages import Kind, Passage
from lorepipe.guard.rulings import Ruling
from lorepipe.protocol.words import Word, terms, words

THRESHOLDS: dict[Kind, float] = {"prose": 0.6, "dependency": 0.6, "code": 0.8}
"""The share of an alternative that revives it. Code uses a ruling's words by chance more often."""
_EVERYDAY_WEIGHT = 0.25
_UNSEEN_RULINGS = 20  # Keeps a word that two of three rulings share from looking common.
_MATURE_MEMORY = 500
_RECORD_ID = re.compile(r"\br-[a-z0-9]{6,}+\b")


class Hit(NamedTuple):
    ruling: Ruling
    passage: Passage
    score: float
    signals: list[str]


class Scorer:
    def __init__(self, rulings: Sequence[Ruling]) -> None:
        self._words = {ruling: _telling_words(ruling.alternative) for ruling in rulings}
        counts = Counter(word.term for said in self._words.values() for word in said)
        total = len(rulings) + _UNSEEN_RULINGS
        self._rarity = {term: math.log(total / count, total) for term, count in counts.items()}
        # The list of everyday words stands in for rarity until the memory is large enough to tell.
        known = len(rulings) / (len(rulings) + _MATURE_MEMORY)
        self._everyday = _EVERYDAY_WEIGHT + (1 - _EVERYDAY_WEIGHT) * known
        self._by_ref: dict[str, list[Ruling]] = defaultdict(list)
        self._by_term: dict[str, list[Ruling]] = defaultdict(list)
        for ruling in rulings:
            self._by_ref[ruling.record.ref].append(ruling)
            for term in self._key_terms(self._words[ruling]):
                self._by_term[term].append(ruling)

    def hits(self, passage: Passage) -> Iterator[Hit]:
        """The rulings that the passage revives."""
        said = terms(passage.text)
        near = (ruling for term in sorted(said) for ruling in self._by_term.get(term, ()))
        for ruling in dict.fromkeys(near):
            wanted = self._words[ruling]
            shared = [word for word in wanted if _is_said(word, said)]
            # A package's name is all that an import can say of "adding X to parse this".
            everyday = _EVERYDAY_WEIGHT if passage.kind == "dependency" else self._everyday
            score = self._weight(shared, everyday) / self._weight(wanted, everyday)
            if score >= THRESHOLDS[passage.kind] and _is_enough(shared, passage):
                evidence = "words: " + ", ".join(word.text for word in shared)
                yield Hit(ruling, passage, score, [evidence])
        if passage.kind == "prose":
            for ref in dict.fromkeys(_RECORD_ID.findall(passage.text)):
                for ruling in self._by_ref.get(ref, ()):
                    yield Hit(ruling, passage, 1.0, [f"names the record {ref}"])

    def _weight(self, said: list[Word], everyday: float) -> float:
        return sum(self._rarity[w.term] * (1 if _is_distinctive(w) else everyday) for w in said)

    def _key_terms(self, wanted: list[Word]) -> Iterator[str]:
        """Terms of the weightiest words: a passage with none of them cannot be a hit."""
        remaining = self._weight(wanted, self._everyday)
        needed = remaining * min(THRESHOLDS.values())
        for word in sorted(wanted, key=lambda word: -self._weight([word], self._everyday)):
            if remaining >= needed or _is_distinctive(word):
                yield from (word.term, *word.parts[:1])
                remaining -= self._weight([word], self._everyday)


def _telling_words(alternative: str) -> list[Word]:
    return list({w.term: w for w in words(alternative) if w.term not in FILLER}.values())


def _is_said(word: Word, said: set[str]) -> bool:
    return word.term in said or (bool(word.parts) and said.issuperset(word.parts))


def _is_distinctive(word: Word) -> bool:
    is_fragment = word.term.isascii() and (len(word.term) < 2 or word.term.isdigit())
    return word.term not in EVERYDAY and not is_fragment


def _is_enough(shared: list[Word], passage: Passage) -> bool:
    """Whether these words could be more than chance, however short the alternative is."""
    has_name, has_several = any(map(_is_distinctive, shared)), len(shared) > 1
    if passage.kind == "prose":
        return has_name or has_several
    if passage.kind == "dependency":
        # Names do not inflect: "expressing" is not the package "express".
        name = passage.text.casefold()
        return any(_is_distinctive(word) and word.text.casefold() in name for word in shared)
    return (has_name and has_several) or any(word.parts for word in shared)
