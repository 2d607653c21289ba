"""What a rule is given, and what it finds."""

from collections.abc import Callable
from typing import NamedTuple


class Sentence(NamedTuple):
    """A sentence among its neighbours."""

    text: str
    previous: str
    following: tuple[str, ...]
    heading: str
    is_person: bool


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
