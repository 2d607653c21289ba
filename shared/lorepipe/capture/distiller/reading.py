"""The rules applied to one turn."""

from collections.abc import Iterator
from functools import lru_cache
from string import punctuation
from typing import NamedTuple

from msgspec import Struct

from lorepipe.capture.distiller import alternatives, cautions, constraints, cues, hypotheses
from lorepipe.capture.distiller.finding import Finding, Rule, Sentence
from lorepipe.capture.distiller.phrases import has, is_action, is_common, opens, readable
from lorepipe.capture.distiller.statements import Passage, Statement, passages
from lorepipe.transcripts.turns import Turn
from lorepipe.wire import Evidence, Trailer

_RULES = (*alternatives.RULES, *hypotheses.RULES, *cautions.RULES, *constraints.RULES)
_TRIGGERS = frozenset().union(*(rule.triggers for rule in _RULES))
_LISTED = Rule(alternatives.listed, frozenset(), 3)
_SEPARATORS = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))
_LONGEST_VALUE = 330
_LONGEST_REMARK = 1500
_ESSAY_PARAGRAPH = 200
_LOOK_AHEAD = 2


class Candidate(Struct):
    trailer: Trailer
    evidence: Evidence
    subject: str
    """As for a finding."""
    is_person: bool
    strength: int
    edited: set[str] = set()
    """The files written between the prompts on either side of it."""


class _Reading(NamedTuple):
    trailer: Trailer
    subject: str
    strength: int
    grounds: list[Statement]


def candidates(turn: Turn) -> Iterator[Candidate]:
    is_person = turn.speaker == "person"
    is_document = len(turn.text) > _LONGEST_REMARK and turn.last_line is None
    for passage in passages(turn):
        for trailer, subject, strength, grounds in _read(passage, is_person, is_document):
            evidence = _evidence(trailer.key, grounds, turn)
            yield Candidate(trailer, evidence, subject, is_person, strength)


@lru_cache(maxsize=1024)  # Long conversations repeat their briefs and their summaries.
def _read(passage: Passage, is_person: bool, is_document: bool) -> tuple[_Reading, ...]:
    is_listed = passage.is_item and opens(f"(?:{cues.REJECTION_HEADINGS})$", passage.heading)
    if not is_listed and _TRIGGERS.isdisjoint(_words(passage.text)):
        return ()
    is_document = is_document or len(passage.text) > _ESSAY_PARAGRAPH
    statements, found = passage.statements(), []
    texts = [statement.text for statement in statements]
    for place, text in enumerate(texts):
        previous = texts[place - 1] if place else ""
        following = tuple(texts[place + 1 : place + 1 + _LOOK_AHEAD])
        sentence = Sentence(text, previous, following, passage.heading, is_person, is_document)
        for rule in _rules_for(text, is_listed):
            if (finding := rule.read(sentence)) is None:
                continue
            first, last = sorted((place, place + finding.reach))
            grounds = statements[first : last + 1]
            if _is_settled(finding, grounds) and (trailer := _trailer(finding)):
                found.append(_Reading(trailer, readable(finding.subject), rule.strength, grounds))
                break
    return tuple(found)


def _rules_for(text: str, is_listed: bool) -> list[Rule]:
    triggers = _TRIGGERS.intersection(_words(text))
    rules = [rule for rule in _RULES if not triggers.isdisjoint(rule.triggers)] if triggers else []
    return [*rules, _LISTED] if is_listed else rules


def _words(text: str) -> list[str]:
    return text.encode("ascii", "replace").lower().translate(_SEPARATORS).decode().split()


def _is_settled(finding: Finding, grounds: list[Statement]) -> bool:
    """Not a question, a guess, a fault, or a matter of this sitting alone."""
    said = " ".join(statement.text for statement in grounds)
    return not (
        said.endswith(("?", ":"))
        or has(f"{cues.DOUBT}|{cues.OLD_BEHAVIOUR}|{cues.SYMPTOMS}", said)
        or has(cues.SESSION, f"{finding.subject} {finding.reason}")
        or has("for now|just yet", said if finding.key == "Limit" else "")
    )


def _trailer(finding: Finding) -> Trailer | None:
    value = readable(finding.subject)
    opening = value.partition(" ")[0]
    if opening.isalpha() and opening.islower() and (is_common(opening) or is_action(opening)):
        value = value[0].upper() + value[1:]
    if finding.reason:
        if "|" in value:
            return None
        value = f"{value} | {readable(finding.reason)}"
    is_whole = value.count("`") % 2 == 0 and value.count("(") == value.count(")")
    return Trailer(finding.key, value) if is_whole and len(value) <= _LONGEST_VALUE else None


def _evidence(key: str, grounds: list[Statement], turn: Turn) -> Evidence:
    quote = "".join(statement.raw for statement in grounds).strip()
    first = last = turn.line
    if turn.last_line is not None:
        first += grounds[0].line
        last = first + quote.count("\n")
    return Evidence(key, "transcript", quote, f"L{first}-L{last}")
