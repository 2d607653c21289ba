"""Cutting a sentence into the phrases that a trailer is made of."""

import re
from functools import cache

from lorepipe.capture.distiller import cues
from lorepipe.guard.lexicon import EVERYDAY, FILLER
from lorepipe.protocol.words import stem

_ASIDE = re.compile(
    r'`[^`]{1,200}+`|\([^()]{1,200}+\)|"[^"]{1,200}+"|\u201c[^\u201d]{1,200}+\u201d'
)
_MARKS = " \n,;:.!?*\u2014\u2019"
_STAND_INS = "".join(chr(0xE000 + place) for place in range(len(_MARKS)))
_HIDE, _SHOW = str.maketrans(_MARKS, _STAND_INS), str.maketrans(_STAND_INS, _MARKS)
_LINK = re.compile(r"\[([^\[\]]{1,200}+)\]\([^()]{1,300}+\)")

BREAK = r"[;:] | ?\u2014 ?| --? | \u2013 "
"""Between clauses that could each be a sentence."""
BECAUSE = r",? (?:because|since|given that|due to(?= )|as(?= (?:it|they|that|this) )) "
SO = r",? so (?=i\b|we\b|let|the |this |it )|, so |, which is why "


def shielded(text: str) -> str:
    """Code, brackets and quotations as single words of the same length, which no rule cuts."""
    return _ASIDE.sub(lambda aside: aside[0].translate(_HIDE), text)


def readable(phrase: str) -> str:
    return " ".join(_LINK.sub(r"\1", phrase).translate(_SHOW).split()).strip(" ,;:.")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def has(pattern: str, text: str) -> bool:
    """Whether one of the pattern's alternatives is in the text as whole words."""
    return bool(_compiled(rf"(?<![\w`/-])(?:{pattern})(?![\w`/-])").search(text))


def opens(pattern: str, text: str) -> bool:
    return bool(_compiled(rf"(?:{pattern})(?![\w-])").match(text))


def after(pattern: str, text: str) -> str:
    """What follows the pattern, if the text starts with it."""
    found = _compiled(pattern).match(text)
    return text[found.end() :].strip() if found else ""


def cut(pattern: str, text: str) -> tuple[str, str]:
    """Either side of the first match. Without one, all is on the left."""
    found = _compiled(pattern).search(text)
    return (text[: found.start()], text[found.end() :]) if found else (text, "")


def pivot(pattern: str, text: str) -> tuple[str, str]:
    """A subject, and the rest from the words that the pattern matches."""
    return cut(rf" (?=(?:{pattern})(?![\w-]))", text)


def last_clause(text: str) -> tuple[str, str]:
    """What leads up to the last clause, and that clause."""
    breaks = list(_compiled(rf"{BREAK}|,? so |,? but |, and | because ").finditer(text))
    if not breaks:
        return "", unprefaced(text)
    return text[: breaks[-1].start()], unprefaced(text[breaks[-1].end() :])


def unprefaced(text: str) -> str:
    while rest := after(rf"(?:{cues.PREFACE})[,:]? ", text):
        text = rest
    return text


def without_sequel(text: str) -> str:
    """Without what the speaker goes on to do about it."""
    doer = r"(?:i|we|let's|let me|please|can you|could you)\b"
    return cut(rf"(?:{BREAK}|,? so |, and |, )(?:instead,? )?{doer}|(?:{BREAK})worth ", text)[0]


def is_action(phrase: str) -> bool:
    """As in "caching the page"."""
    return opens(r"(?:just |simply )?[a-z-]{2,}ing", phrase) and not opens(cues.NOT_ACTIONS, phrase)


def is_design(phrase: str) -> bool:
    """As in "caching the page" or "cache the page", but not "uploading a file"."""
    return opens(rf"(?:just |simply |to )?(?:{cues.DESIGNS})(?:e|[a-z]?(?:ing|ed))?", phrase)


def stands_alone(phrase: str) -> bool:
    """Whether a reader who was not there can tell what it is about."""
    return bool(phrase) and not opens(cues.POINTERS, phrase) and not has(cues.LOOSE_ENDS, phrase)


def is_common(word: str) -> bool:
    return stem(word) in EVERYDAY or stem(word) in FILLER


def is_name(word: str) -> bool:
    """A product's name is capitalised and, unlike the project's own symbols, not set as code."""
    is_capitalised = word.isalnum() and not word.islower() and not word.isdigit()
    return is_capitalised and not is_common(word)
