"""Drafts without a model, from what was plainly said."""

from lorepipe.capture.distiller import cues
from lorepipe.capture.distiller.phrases import has
from lorepipe.capture.distiller.reading import Candidate, candidates
from lorepipe.capture.distiller.shortlist import distinct, is_spoken, shortlist
from lorepipe.capture.distiller.statements import passages
from lorepipe.capture.distiller.survival import Survivors
from lorepipe.capture.verifier import verify
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft

TRAILERS_PER_RECORD = 8


def distil(conversation: Conversation, diff: str) -> list[Draft]:
    """The decisions of a conversation, best first. `diff` may be empty.

    They share a record, since a commit usually may have only one.
    """
    survivors = Survivors(diff)
    best = distinct([c for c in shortlist(conversation) if survivors.bear_out(c) and _stands(c)])
    starts = range(0, len(best), TRAILERS_PER_RECORD)
    return [_draft(best[start : start + TRAILERS_PER_RECORD]) for start in starts]


def shows_signs_of_decision(conversation: Conversation) -> bool:
    """Whether a better reader might find a decision. Looser than `distil`."""
    return any(_shows_signs(turn) for turn in conversation if is_spoken(turn))


def _shows_signs(turn: Turn) -> bool:
    for passage in passages(turn):
        for text in (statement.text.lower() for statement in passage.statements()):
            is_choice = has("instead|rather than", text) and has("because|since|avoids?", text)
            if (is_choice or has(cues.SIGNS, text)) and not has(cues.SESSION, text):
                return True
    return any(candidates(turn))


def _draft(chosen: list[Candidate]) -> Draft:
    return Draft([each.trailer for each in chosen], [each.evidence for each in chosen])


def _stands(candidate: Candidate) -> bool:
    """One trailer that the verifier refuses, such as for a secret, would sink its whole record."""
    said = Said([Turn(speaker="agent", text=candidate.evidence.quote, line=1)])
    return isinstance(verify([_draft([candidate])], said, "", None)[0], Draft)
