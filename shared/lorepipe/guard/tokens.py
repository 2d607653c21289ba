"""A sentence as tokens, and the cues that stand among them."""

import re
from collections.abc import Iterable, Iterator

from lorepipe.guard import cues
from lorepipe.guard.cues import CUES, Cue
from lorepipe.protocol.words import stem

# A compound is one token, so the "no" of `--no-verify` negates nothing.
_TOKEN = re.compile(r"\w++(?:[-./']\w++)*+|[,;:()]")
_CONTRACTED = {"cannot": "can not", "can't": "can not", "won't": "will not", "let's": "let us"}
_CONTRACTED |= {"dont": "do not", "it's": "it is", "that's": "that is", "i'm": "i am"}
_CONTRACTED |= {"we're": "we are", "i've": "i have", "we've": "we have"}
_PUNCTUATION = {"\u2019": "'", "\u2014": ";", " - ": ";", " -- ": ";"}
_PUNCTUATION |= {"\uff0c": ";", "\u3001": ";", "\uff1b": ";", "\uff1a": ":"}
_CUE_OPENINGS = frozenset(phrase.partition(" ")[0] for phrase in CUES)

CUE_TERMS = frozenset(map(stem, {*" ".join(CUES).split(), *cues.BE, *cues.ADVERBS}))
"""Those that a reading may leave out."""


def tokens(sentence: str) -> Iterator[str]:
    for mark, plain in _PUNCTUATION.items():
        sentence = sentence.replace(mark, plain)
    if not sentence.isascii() and max(sentence) >= "\u3040":
        sentence = re.sub(cues.CJK_AFTER, " is rejected ; ", sentence)
        sentence = re.sub(cues.CJK_BEFORE, " not ", sentence)
    for token in _TOKEN.findall(sentence):
        key = token.lower()
        if key in _CONTRACTED:
            yield from _CONTRACTED[key].split()
        elif key.endswith("n't"):
            yield from (key[:-3], "not")
        elif key not in cues.ADVERBS:
            yield token.partition("'")[0]


def keys_of(written: Iterable[str]) -> list[str]:
    """Tokens as the cues spell them: in lower case, and with "is" for any form of "be"."""
    return ["is" if (key := token.lower()) in cues.BE else key for token in written]


def steps(keys: list[str]) -> Iterator[tuple[Cue | None, int, int]]:
    """Each cue or other token with its start and end. The longest cue wins."""
    start = 0
    while start < len(keys):
        reach = cues.LONGEST_CUE if keys[start] in _CUE_OPENINGS else 0
        cue, end = None, start + 1
        for stop in range(start + 1, min(start + reach, len(keys)) + 1):
            if found := CUES.get(" ".join(keys[start:stop])):
                cue, end = found, stop
        yield cue, start, end
        start = end
