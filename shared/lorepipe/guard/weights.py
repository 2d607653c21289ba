"""How much a term tells: more if few of this memory's rulings use it, and few programmers do."""

from math import log

from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.guard.rulebook import Rulebook

_EVERYDAY_WEIGHT = 0.25
_UNSEEN_RULINGS = 20  # Keeps a word that two of three rulings share from looking common.
_MATURE_MEMORY = 500
_KOREAN_PARTICLES = "을를이가은는에의로와과"


class Weights(dict[str, float]):
    """From 0 to 1 for any term, worked out when first asked for."""

    def __init__(self, book: Rulebook) -> None:
        self._frequency = book.frequency
        self._total = book.size + _UNSEEN_RULINGS
        # The list of everyday words stands in for rarity until the memory is large enough to tell.
        known = book.size / (book.size + _MATURE_MEMORY)
        self._everyday = _EVERYDAY_WEIGHT + (1 - _EVERYDAY_WEIGHT) * known

    def __missing__(self, term: str) -> float:
        rarity = log(self._total / (self._frequency(term).alternatives or 1), self._total)
        kind = 0 if term in FILLER else 1 if is_distinctive(term) else self._everyday
        self[term] = rarity * kind
        return self[term]


def is_distinctive(term: str) -> bool:
    if term.isascii():
        return term not in EVERYDAY and len(term) > 1 and not term.isdigit()
    is_inflection = any("\u3040" <= letter <= "\u309f" for letter in term)  # Hiragana.
    return not is_inflection and term[-1] not in _KOREAN_PARTICLES
