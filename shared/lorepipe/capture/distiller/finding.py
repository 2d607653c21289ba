"""What a rule is given, and what it finds."""

from collections.abc import Callable
from typing import NamedTuple

from lorepipe.capture.distiller.phrases import BREAK, cut, has, opens, stands_alone, without_sequel


class Sentence(NamedTuple):
    """A sentence among its neighbours."""

    text: str
    previous: str
    following: tuple[str, ...]
    heading: str
    is_person: bool
    is_in_document: bool
    """A pasted plan or an essay is full of demands that the change itself will meet."""


class Finding(NamedTuple):
    key: str
    subject: str
    """A Limit's or Warn's whole text, or what was ruled out."""
    reason: str = ""
    reach: int = 0
    """How many further sentences it rests on. Negative ones come before."""


class Rule(NamedTuple):
    read: Callable[[Sentence], Finding | None]
    triggers: frozenset[str]
    """It is tried only on a sentence that holds one of these words."""
    strength: int
    """From 1 to 3: how plainly its form states a decision."""


def rule(strength: int, triggers: str) -> Callable[[Callable[[Sentence], Finding | None]], Rule]:
    return lambda read: Rule(read, frozenset(triggers.split()), strength)


def stated(key: str, text: str, sentence: Sentence) -> Finding | None:
    """A text that points back is given the sentence that it points to."""
    text = without_sequel(text)
    if len(text.split()) < 4:
        return None
    if not opens("it|they|this|that|these|those", text) and not has("these|those", text):
        return Finding(key, text)
    previous = sentence.previous
    if stands_alone(previous) and not previous.endswith("?") and not cut(BREAK, previous)[1]:
        return Finding(key, f"{previous}. {text[0].upper()}{text[1:]}", reach=-1)
    return None
