"""Draft records without a model, by applying word rules to what was plainly said."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from string import punctuation
from typing import NamedTuple

from msgspec import Struct

from lorepipe.capture.distiller import phrases
from lorepipe.capture.distiller.phrases import (
    Detection,
    Paragraph,
    Rule,
    SentenceInContext,
    Statement,
    has,
    is_action,
    is_common,
    opens,
    split_paragraphs,
    unshield,
)
from lorepipe.capture.distiller.rules import RULES, listed
from lorepipe.capture.verify import verify
from lorepipe.english.lexicon import FILLER
from lorepipe.english.terms import terms
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft, Evidence, Trailer

_TRIGGERS = frozenset().union(*(rule.triggers for rule in RULES))
_LISTED = Rule(listed, frozenset(), 3)
_SEPARATORS = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_LONGEST_VALUE = 330
_LONGEST_REMARK = 1500
_ESSAY_PARAGRAPH = 200
_LOOK_AHEAD = 2

_ROOM = 200
_MOST_FILES = 500
_SAME = 0.6
"""The share of the shorter text's terms that makes two texts one decision."""
_UNDO = r"(?:revert|undo|roll back|scrap) (?:this|that|it|all|everything|the(?:se)? changes?)"

_CODE = re.compile(r"`([^`]++)`|\b([A-Za-z0-9]++_\w++|[a-z]++[A-Z]\w++)")
_NAME = re.compile(r"[A-Za-z_]\w{2,}+")
_FILE = re.compile(r"^(?:\+\+\+ |diff --git |rename to )(.*+)", re.MULTILINE)
_REMOVED = re.compile(r"^-.*+", re.MULTILINE)
_ADDED_CODE = re.compile(r"^\+(?!\+\+|\s*+(?:#|//|/?\*|--)).*+", re.MULTILINE)

TRAILERS_PER_RECORD = 8


class _Candidate(Struct):
    """A trailer that the rules found, with its quote and what ranks it."""

    trailer: Trailer
    evidence: Evidence
    subject: str
    """A Limit's or Warn's whole text, or what was ruled out."""
    is_person: bool
    strength: int
    edited: set[str] = set()
    """The files written between the prompts on either side of it."""


class _Match(NamedTuple):
    trailer: Trailer
    subject: str
    strength: int
    statements: list[Statement]


class _Change:
    """Tests whether a candidate still applies to the change that is being committed."""

    def __init__(self, diff: str) -> None:
        self._diff = diff

    def supports(self, candidate: _Candidate) -> bool:
        if not self._files:
            return True
        names = _names(candidate.subject)
        if candidate.trailer.key == "Ruled-out":
            return not self._was_adopted(candidate.subject, names)
        if any(name in self._kept for name in names):
            return True
        # A limit often names what the code could not use, so there an absent name proves nothing.
        if names and candidate.trailer.key == "Warn":
            return False
        edited = {path.replace("\\", "/").rpartition("/")[2] for path in candidate.edited}
        return not edited or any(name in self._files for name in edited)

    def _was_adopted(self, alternative: str, names: set[str]) -> bool:
        """Whether it is a bare name that the change brings in after all."""
        if not names or " " in alternative:
            return False
        added = "\n".join(_ADDED_CODE.findall(self._diff))
        name = alternative.strip("`").removesuffix("()")
        return name in added and not any(name in line for line in _REMOVED.findall(self._diff))

    @cached_property
    def _files(self) -> str:
        return "\n".join(_FILE.findall(self._diff))

    @cached_property
    def _kept(self) -> str:
        return _REMOVED.sub("", self._diff)


def distil(conversation: Conversation, diff: str) -> list[Draft]:
    """Return a conversation's decisions as drafts, best first. `diff` may be empty.

    They share a record, since a commit usually may have only one.
    """
    change = _Change(diff)
    best = _drop_repeats(
        [c for c in _shortlist(conversation) if change.supports(c) and _passes_alone(c)]
    )
    starts = range(0, len(best), TRAILERS_PER_RECORD)
    return [_draft(best[start : start + TRAILERS_PER_RECORD]) for start in starts]


def _find_candidates(turn: Turn) -> Iterator[_Candidate]:
    is_person = turn.speaker == "person"
    is_document = len(turn.text) > _LONGEST_REMARK and turn.last_line is None
    for passage in split_paragraphs(turn):
        for trailer, subject, strength, statements in _read(passage, is_person, is_document):
            evidence = _evidence(trailer.key, statements, turn)
            yield _Candidate(trailer, evidence, subject, is_person, strength)


@lru_cache(maxsize=1024)  # Long conversations repeat their briefs and their summaries.
def _read(passage: Paragraph, is_person: bool, is_document: bool) -> tuple[_Match, ...]:
    is_listed = passage.is_item and opens(f"(?:{phrases.REJECTION_HEADINGS})$", passage.heading)
    if not is_listed and _TRIGGERS.isdisjoint(_words(passage.text)):
        return ()
    is_document = is_document or len(passage.text) > _ESSAY_PARAGRAPH
    statements, found = passage.statements(), []
    texts = [statement.text for statement in statements]
    for place, text in enumerate(texts):
        previous = texts[place - 1] if place else ""
        following = tuple(texts[place + 1 : place + 1 + _LOOK_AHEAD])
        sentence = SentenceInContext(
            text, previous, following, passage.heading, is_person, is_document
        )
        for rule in _rules_for(text, is_listed):
            if (detection := rule.read(sentence)) is None:
                continue
            first, last = sorted((place, place + detection.reach))
            quoted = statements[first : last + 1]
            if _is_settled(detection, quoted) and (trailer := _trailer(detection)):
                found.append(_Match(trailer, unshield(detection.subject), rule.strength, quoted))
                break
    return tuple(found)


def _rules_for(text: str, is_listed: bool) -> list[Rule]:
    triggers = _TRIGGERS.intersection(_words(text))
    rules = [rule for rule in RULES if not triggers.isdisjoint(rule.triggers)] if triggers else []
    return [*rules, _LISTED] if is_listed else rules


def _words(text: str) -> list[str]:
    return text.encode("ascii", "replace").lower().translate(_SEPARATORS).decode().split()


def _is_settled(detection: Detection, statements: list[Statement]) -> bool:
    """Whether it is a decision, and no question, guess, bug report or remark on the session."""
    said = " ".join(statement.text for statement in statements)
    return not (
        said.endswith(("?", ":"))
        or has(f"{phrases.DOUBT}|{phrases.OLD_BEHAVIOUR}|{phrases.SYMPTOMS}", said)
        or has(phrases.SESSION, f"{detection.subject} {detection.reason}")
        or has("for now|just yet", said if detection.key == "Limit" else "")
    )


def _trailer(detection: Detection) -> Trailer | None:
    value = unshield(detection.subject)
    opening = value.partition(" ")[0]
    if opening.isalpha() and opening.islower() and (is_common(opening) or is_action(opening)):
        value = value[0].upper() + value[1:]
    if detection.reason:
        if "|" in value:
            return None
        value = f"{value} | {unshield(detection.reason)}"
    is_whole = value.count("`") % 2 == 0 and value.count("(") == value.count(")")
    return Trailer(detection.key, value) if is_whole and len(value) <= _LONGEST_VALUE else None


def _evidence(key: str, statements: list[Statement], turn: Turn) -> Evidence:
    quote = "".join(statement.raw for statement in statements).strip()
    first = last = turn.line
    if turn.last_line is not None:
        first += statements[0].line
        last = first + quote.count("\n")
    return Evidence(key, "transcript", quote, f"L{first}-L{last}")


def _shortlist(conversation: Conversation) -> list[_Candidate]:
    """Return the best candidates: the plainest first, then the person's, then the latest."""
    held: dict[str, _Candidate] = {}
    edited = set[str]()
    for turn in conversation:
        if turn.speaker == "person" and turn.kind == "speech":
            if _asks_to_undo(turn):
                held = {value: each for value, each in held.items() if not _warns_of(each, edited)}
            edited = set()
        if len(edited) < _MOST_FILES:
            edited.update(turn.edited)
        if _is_spoken(turn):
            for candidate in _find_candidates(turn):
                candidate.edited = edited
                held.pop(candidate.trailer.value, None)
                held[candidate.trailer.value] = candidate
                if len(held) > 2 * _ROOM:
                    held = {each.trailer.value: each for each in _rank(held)[:_ROOM][::-1]}
    return _rank(held)[:_ROOM]


def _is_spoken(turn: Turn) -> bool:
    """Whether a turn is speech. Thinking changes its mind, and the rest repeats others."""
    return turn.speaker != "tool" and turn.kind == "speech"


def _drop_repeats(ranked: list[_Candidate]) -> list[_Candidate]:
    """Keep the first of the candidates that state one decision."""
    kept: list[tuple[_Candidate, set[str]]] = []
    for candidate in ranked:
        own = terms(candidate.subject) - FILLER
        rivals = (theirs for other, theirs in kept if other.trailer.key == candidate.trailer.key)
        if own and all(len(own & each) < _SAME * min(len(own), len(each)) for each in rivals):
            kept.append((candidate, own))
    return [candidate for candidate, _ in kept]


def _rank(held: dict[str, _Candidate]) -> list[_Candidate]:
    latest_first = list(held.values())[::-1]
    return sorted(latest_first, key=lambda each: (-each.strength, not each.is_person))


def _asks_to_undo(turn: Turn) -> bool:
    opening = turn.text[:80]
    return has(_UNDO, opening) and not opens("don't|do not|never|why", opening)


def _warns_of(candidate: _Candidate, exchange: set[str]) -> bool:
    return candidate.trailer.key == "Warn" and candidate.edited is exchange


def _names(text: str) -> set[str]:
    return {name for span, bare in _CODE.findall(text) for name in _NAME.findall(span or bare)}


def _draft(chosen: list[_Candidate]) -> Draft:
    return Draft([each.trailer for each in chosen], [each.evidence for each in chosen])


def _passes_alone(candidate: _Candidate) -> bool:
    """Whether the verifier accepts this trailer. One that it refuses sinks a whole record."""
    said = Said([Turn(speaker="agent", text=candidate.evidence.quote, line=1)])
    return isinstance(verify([_draft([candidate])], said, "", None)[0], Draft)
