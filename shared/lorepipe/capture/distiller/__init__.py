"""Drafts without a model, from what was plainly said."""

from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Evidence, Trailer


def distil(conversation: Conversation, diff: str) -> list[Draft]:
    """The decisions of a conversation, best first. `diff` may be empty."""
    said = (turn for turn in conversation if turn.speaker == "person")
    return [
        Draft([Trailer("Limit", text)], [Evidence("Limit", "transcript", text, f"L{n}-L{n}")])
        for text, n in ((" ".join(turn.text.split()), turn.line) for turn in said)
        if " must " in text and len(text) < 200
    ]


def shows_signs_of_decision(conversation: Conversation) -> bool:
    return bool(distil(conversation, ""))
