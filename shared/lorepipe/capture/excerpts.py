"""Choosing the parts of a conversation that are worth a prompt's room."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from lorepipe.protocol.secrets import mask
from lorepipe.transcripts.pieces import pieces
from lorepipe.transcripts.turns import Conversation, Turn

_PASSAGE_SIZE = 900
_COMMAND_SIZE = 200
_HEADING_SIZE = 32
_OPENING_PASSAGES = 2
_CUES = (
    *("instead", "rather than", "because", "since ", "otherwise", "so that", "the reason"),
    *("must", "never", "can't", "cannot", "won't", "don't", "do not", "should not", "shouldn't"),
    *("doesn't", "does not", "didn't", "did not", "not support", "only works", "has to", "require"),
    *("revert", "rolled back", "tried", "drop", "reject", "ruled out", "rule out", "avoid"),
    *("alternative", "option ", "approach", "go with", "decid", "trade-off", "tradeoff"),
    *("downside", "limit", "constraint", "caveat", "careful", "warning", "risk", "break"),
    *("deliberate", "intentional", "on purpose", "workaround"),
)


class Passage(NamedTuple):
    worth: float
    order: int
    heading: str
    text: str

    @property
    def size(self) -> int:
        """As it will be printed, with its heading and indentation."""
        return _HEADING_SIZE + len(self.text) + 2 * self.text.count("\n")


class Excerpts(NamedTuple):
    passages: list[Passage]
    """In the order in which they were said."""
    left_out: int


def choose_excerpts(conversation: Conversation, room: int) -> Excerpts:
    """The worthiest passages that fit. Among equals the later wins, being nearer to the commit."""
    kept: list[Passage] = []
    held: set[tuple[str, str]] = set()
    order = size = left_out = 0
    for turn in conversation:
        for worth, heading, text in _passages(turn):
            if (key := (heading.partition(" ")[2], text)) in held:
                continue
            order += 1
            passage = Passage(worth, order, heading, text)
            heapq.heappush(kept, passage)
            held.add(key)
            size += passage.size
            while size > room:
                dropped = heapq.heappop(kept)
                held.remove((dropped.heading.partition(" ")[2], dropped.text))
                size -= dropped.size
                left_out += 1
    return Excerpts(sorted(kept, key=lambda passage: passage.order), left_out)


def _passages(turn: Turn) -> Iterator[tuple[float, str, str]]:
    if turn.kind == "result" and turn.command and turn.succeeded is not None:
        outcome = "succeeded" if turn.succeeded else "failed"
        command = next(pieces([mask(turn.command)], _COMMAND_SIZE))
        yield 0.5, f"L{turn.line}-L{turn.line} command {outcome}", command
    if turn.speaker == "tool" or turn.kind == "action":
        return
    who = turn.speaker if turn.kind == "speech" else f"{turn.speaker} {turn.kind}"
    first = last = turn.line
    # Masking comes first, since a cut could leave half of a secret that no pattern knows.
    for index, piece in enumerate(pieces([mask(turn.text)], _PASSAGE_SIZE)):
        if turn.last_line is not None:
            last = first + piece.rstrip().count("\n")
        if text := piece.strip():
            yield _worth(turn, index, text), f"L{first}-L{last} {who}", text
        if turn.last_line is not None:
            first += piece.count("\n")


def _worth(turn: Turn, index: int, text: str) -> float:
    lowered = text.lower().replace("\u2019", "'")
    cues = min(sum(map(lowered.__contains__, _CUES)), 4)
    if turn.speaker == "person":
        # Deep in a long message is more often a pasted log than the person's own words.
        return cues + (3.5 if index < _OPENING_PASSAGES else 1.5 if cues else 0.25)
    return cues + 0.75 if turn.kind == "speech" else cues * 0.75
