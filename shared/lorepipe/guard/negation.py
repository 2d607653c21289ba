"""Works out which words of a sentence it asks for, and which it turns down.

Negations cancel in pairs, so "do not drop X" is for X. Alternatives are read in the same way as
proposals, so one that is itself a negation keeps its meaning.
"""

from msgspec import Struct

from lorepipe.english.lexicon import FILLER
from lorepipe.english.terms import Word, stem, words
from lorepipe.guard.cues import (
    CUES,
    HEDGES,
    LEAD_NOUNS,
    OPENERS,
    POINTERS,
    REFUSAL_WORDS,
    REFUSING_LEADS,
    TOPICS,
    Cue,
    find_cues,
    normalize,
    tokenize,
)

_LONGEST_REFUSAL = 8  # As in "so we are not going to do that".


_ARTICLES = ("the", "a", "an", "this", "our")
_JOINS = ("and", "or", "nor")
_TOPIC_OF = {stem(word): topic for topic, all_ in TOPICS.items() for word in all_.split()}
_TOPIC_REACH = 4  # As far as "add a unit test".
_LONGEST_ITEM = 3


class StatedWord(Struct):
    """A word of a sentence, with the sentence's stance on it."""

    word: Word
    token: str
    """The compound that the word is part of, or the word itself."""
    refused: bool
    topic: str | None = None
    """Set if the clause only documents, displays or tests the word, or gives it as a reason."""


def read(sentence: str, following: str = "") -> list[StatedWord]:
    """List a sentence's significant words. The `following` one may overrule or reject them."""
    after = normalize(tokenize(following))
    said = _Reader(sentence).read(_insists(after))
    if _rejects_the_last(after):
        _mark_as_reason(said)
    return said


def refuses_what_follows(lead: str) -> bool:
    """Whether a heading or a list's opening line is like "Non-goals" or "We will not:"."""
    reader = _Reader(lead)
    rest = [s.word for s in reader.read(False) if s.token not in REFUSING_LEADS]
    is_against = any(cue in ("deny", "remove", "reject") for cue, _, _ in reader.steps)
    is_against |= not REFUSING_LEADS.isdisjoint(reader.keys)
    is_against &= not reader.is_condition  # "If not:"
    return is_against and {word.term for word in rest} <= set(map(stem, LEAD_NOUNS))


def find_topics(terms: list[str]) -> set[str]:
    """Name the topics, such as testing or documenting, that these terms belong to."""
    return {_TOPIC_OF[term] for term in terms if term in _TOPIC_OF}


def _insists(keys: list[str]) -> bool:
    """Whether it says "do it anyway"."""
    is_against = False
    for cue, _, _ in find_cues(keys):
        if cue == "insist" and not is_against:
            return True
        is_against = cue in ("deny", "remove") or (is_against and cue != "restart")
    return False


def _is_bare(keys: list[str], at: int) -> bool:
    """Whether only words like "do that" stand between here and the end, or a reason."""
    for key in keys[at : at + _LONGEST_REFUSAL]:
        if key in (";", "because", "since"):
            return True
        if key not in REFUSAL_WORDS and key != ",":
            return False
    return True


def _rejects_the_last(keys: list[str]) -> bool:
    """Whether it opens like "That was ruled out", or is a bare "I won't do that"."""
    for cue, start, end in find_cues(keys[:_LONGEST_REFUSAL]):
        if cue == "reject":
            return keys[0] in (*POINTERS, "but") and not _insists(keys)
        if cue == "deny":
            return _is_bare(keys, end)
        if keys[start] not in (*REFUSAL_WORDS, "but", "idea", "approach", "option"):
            break
    return False


def _find_second_thought(keys: list[str]) -> int | None:
    """Find where an idea that was only entertained ends: the "but" of "we could do X, but"."""
    turns = ("but", ",") if keys and keys[0] in ("while", "although", "though") else ("but",)
    is_hedged = False
    for at, key in enumerate(keys):
        if is_hedged and key in turns:
            return at
        is_hedged |= key in HEDGES or (key == "could" and keys[at - 1] in ("we", "i", "you"))
    return None


def _mark_as_reason(said: list[StatedWord]) -> None:
    for one in said:
        one.topic = one.topic or "explains"


class _Reader:
    """Walks a sentence clause by clause, tracking the negations in force."""

    def __init__(self, sentence: str) -> None:
        self.tokens = list(tokenize(sentence))
        self.keys = normalize(self.tokens)
        self.steps = list(find_cues(self.keys))
        self.said: list[StatedWord] = []
        self.clause_start = self.previous_start = 0
        self.topic: str | None = None
        self.is_condition = False
        self.opening, self.subject_start = self._key(0), 0
        self._restart(0)

    def read(self, insisted: bool) -> list[StatedWord]:
        insisted = insisted or _insists(self.keys)
        second_thought = None if insisted else _find_second_thought(self.keys)
        for cue, start, end in self.steps:
            if start == second_thought:
                _mark_as_reason(self.said)
            if cue is None:
                self._take(start)
            elif cue in ("restart", "excuse"):
                if self.keys[start] != ":" or self._has_begun() or self.is_condition:
                    self._restart(end)
                self.topic = "explains" if cue == "excuse" else self.topic
                self.opening, self.subject_start = self._key(end), len(self.said)
            elif cue == "reject" and self._key(start - 1) == "that" and self._has_begun():
                continue  # "Find copies that are unsafe" passes no verdict on finding.
            elif cue == "reject" or (cue == "deny" and self._points_back(end)):
                if not insisted:
                    self._reject_subject()
            elif cue == "remove" and self._key(end) in POINTERS and self._points_back(end):
                for said in [] if self.denied else self.said[self.previous_start :]:
                    said.refused = True
            elif cue in ("deny", "remove", "replace"):
                self._negate(cue, start, end)
        return self.said

    def _key(self, at: int) -> str:
        return self.keys[at] if 0 <= at < len(self.keys) else ""

    def _restart(self, at: int) -> None:
        self.denied = self.removed = self.is_judged = self.prefers = self.in_parenthesis = False
        self.successors: tuple[str, ...] = ()
        self.topic = None
        self.first_token = at
        self.is_condition = self._key(at) in ("if", "when", "whenever", "unless")
        if self._has_begun():
            self.previous_start, self.clause_start = self.clause_start, len(self.said)

    def _negate(self, cue: Cue, start: int, end: int) -> None:
        is_another = self._key(start - 1) in _JOINS
        if cue == "deny" or (cue == "remove" and self._key(end).endswith("ing")):
            self.denied = (is_another and cue == "deny") or not self.denied
        else:
            self.removed = is_another or not self.removed
            self.successors = ("with", "by", "for", "to") if cue == "replace" else ()

    def _points_back(self, at: int) -> bool:
        """Whether a denial has no object of its own: "but decided against it", "we will not"."""
        return not (self._has_begun() or self.is_condition) and _is_bare(self.keys, at)

    def _has_begun(self) -> bool:
        return self.clause_start < len(self.said)

    def _reject_subject(self) -> None:
        """Refuse the subject of a rejection, or the clause before if the subject is only "it"."""
        if self.opening.endswith("ing"):  # All of "doing X when Y, or Z" is the subject.
            _mark_as_reason(self.said[self.subject_start :])
        if self.is_condition:
            return
        if not self.is_judged:
            subject = self.said[self.clause_start :] or self.said[self.previous_start :]
            for said in [] if self.denied else subject:  # "X must not be removed" is for X.
                said.refused = not said.refused
            self.previous_start = self.clause_start = len(self.said)
        self.is_judged, self.topic = True, "explains"

    def _take(self, at: int) -> None:
        key, following = self.keys[at], self._key(at + 1)
        if key in ",()":
            self._pause(at)
        elif key == "and" and (following in OPENERS or self._is_past_action(at + 1)):
            self._restart(at + 1)
        elif key in self.successors or (key == "by" and following.endswith("ing")):
            self.removed, self.successors = False, ()
            self.topic = None if self.topic == "tests" else self.topic  # "Verify it by doing X".
        elif key == "from" and following.endswith("ing") and self._key(self.first_token) == "keep":
            self.denied = True
        elif key in ("when", "if") and following == "we" and self._key(at + 2) == "can":
            self._restart(at + 1)  # "No need for Y when we can do X".
        elif self.topic in TOPICS and self._names_the_means(at):
            self.topic = None
        elif key == "over" and self.prefers:
            self.denied = True
        else:
            self._say(at)

    def _is_past_action(self, at: int) -> bool:
        """Whether a past tense follows, as in "I dropped Y and added a cache"."""
        return self._key(at).endswith("ed") and self._key(at + 1) in _ARTICLES

    def _pause(self, at: int) -> None:
        follows_not = self.denied and self._key(at - 1) in ("not", "never")
        if self.in_parenthesis or (follows_not and not self.is_condition):
            self.in_parenthesis = (
                not self.in_parenthesis
            )  # "Do not, for now, add X", but not "If not, add X".
        elif not self._continues_list(at):
            self._restart(at + 1)

    def _say(self, at: int) -> None:
        key = self.keys[at]
        self.prefers |= key in ("prefer", "choose", "chose", "pick", "favour", "favor")
        self.is_condition |= key in ("if", "when", "whenever", "unless", "where")
        for word in words(self.tokens[at]):
            if word.term not in FILLER:
                self.said.append(StatedWord(word, key, self.denied != self.removed, self.topic))
        if self.topic or not (topic := _TOPIC_OF.get(stem(key))):
            return
        if topic == "displays" and self._key(self.first_token) in ("make", "have"):
            for said in self.said[self.clause_start :]:  # "Make X print Y" adopts neither.
                said.topic = topic
            self.topic, self.first_token = topic, at
        elif self._names_the_action(at):
            self.topic = topic

    def _names_the_means(self, at: int) -> bool:
        """Whether a tool follows: to "test it with X" is to adopt X."""
        is_named = self._key(at + 1) not in _ARTICLES
        return self.keys[at] in ("using", "via") or (self.keys[at] == "with" and is_named)

    def _names_the_action(self, at: int) -> bool:
        """Whether this is the clause's first significant word, or the noun of "add a test"."""
        if len(self.said) - self.clause_start == 1:
            return self._key(at - 1) not in _ARTICLES
        is_early = at - self.first_token <= _TOPIC_REACH
        verb = self._key(self.first_token)
        is_head = stem(self._key(at + 1)) in FILLER
        return is_early and is_head and verb in ("add", "write", "fix", "update")

    def _continues_list(self, at: int) -> bool:
        """Whether a negation reaches past this comma, as in "no X, Y or Z"."""
        ahead = self.keys[at + 1 : at + 2 + _LONGEST_ITEM]
        if not ahead or ahead[0] in OPENERS or ahead[0] in CUES:
            return False
        if self.keys[at] != ",":
            return True
        is_open = self.denied or self.removed
        return is_open and ahead[0] != "and" and any(key in (*_JOINS, ",") for key in ahead)
