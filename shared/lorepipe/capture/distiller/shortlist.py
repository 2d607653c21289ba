"""The best candidates so far, in bounded room, each decision once."""

from lorepipe.capture.distiller.phrases import has, opens
from lorepipe.capture.distiller.reading import Candidate, candidates
from lorepipe.guard.lexicon import FILLER
from lorepipe.protocol.words import terms
from lorepipe.transcripts.turns import Conversation, Turn

_ROOM = 200
_MOST_FILES = 500
_SAME = 0.6
"""The share of the shorter text's terms that makes two texts one decision."""
_UNDO = r"(?:revert|undo|roll back|scrap) (?:this|that|it|all|everything|the(?:se)? changes?)"


def shortlist(conversation: Conversation) -> list[Candidate]:
    """Best first: the plainest, the person's before the agent's, the later before the earlier."""
    held: dict[str, Candidate] = {}
    edited = set[str]()
    for turn in conversation:
        if turn.speaker == "person" and turn.kind == "speech":
            if _asks_to_undo(turn):
                held = {value: each for value, each in held.items() if not _warns_of(each, edited)}
            edited = set()
        if len(edited) < _MOST_FILES:
            edited.update(turn.edited)
        if is_spoken(turn):
            for candidate in candidates(turn):
                candidate.edited = edited
                held.pop(candidate.trailer.value, None)
                held[candidate.trailer.value] = candidate
                if len(held) > 2 * _ROOM:
                    held = {each.trailer.value: each for each in _ranked(held)[:_ROOM][::-1]}
    return _ranked(held)[:_ROOM]


def is_spoken(turn: Turn) -> bool:
    """Thinking changes its mind, and a summary or a tool repeats others' words."""
    return turn.speaker != "tool" and turn.kind == "speech"


def distinct(ranked: list[Candidate]) -> list[Candidate]:
    kept: list[tuple[Candidate, set[str]]] = []
    for candidate in ranked:
        own = terms(candidate.subject) - FILLER
        rivals = (theirs for other, theirs in kept if other.trailer.key == candidate.trailer.key)
        if own and all(len(own & each) < _SAME * min(len(own), len(each)) for each in rivals):
            kept.append((candidate, own))
    return [candidate for candidate, _ in kept]


def _ranked(held: dict[str, Candidate]) -> list[Candidate]:
    latest_first = list(held.values())[::-1]
    return sorted(latest_first, key=lambda each: (-each.strength, not each.is_person))


def _asks_to_undo(turn: Turn) -> bool:
    opening = turn.text[:80]
    return has(_UNDO, opening) and not opens("don't|do not|never|why", opening)


def _warns_of(candidate: Candidate, exchange: set[str]) -> bool:
    return candidate.trailer.key == "Warn" and candidate.edited is exchange
