"""The turns of a spooled conversation, with what only the host's transcript holds.

Hooks hear an agent when its turn ends, and it often commits before that. The transcript is read
only from a prompt that was observed, so nothing said while observation was off is drafted from.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from lorepipe.capture.observation.exchanges import Exchange
from lorepipe.capture.observation.spool import Entry, fit_to_keep
from lorepipe.decoding import decode_document
from lorepipe.errors import MIB, LorepipeError
from lorepipe.storage import digest
from lorepipe.transcripts.reading import open_transcript, transcript_of
from lorepipe.transcripts.turns import Conversation, Turn

_MOST_READ = 16 * MIB  # A commit waits for us, and its reasons are near the end.
_MARKED_CHARACTERS = 200


def written_in(transcript: str, exchanges: list[Exchange]) -> dict[Exchange, list[Turn]]:
    """What the transcript adds to each exchange that is found in it."""
    prompts = {each.prompt.mark or mark_of(each.prompt.text) for each in exchanges if each.prompt}
    passages = _passages(transcript, prompts)
    marks = [mark_of(passage[0].text) for passage in passages]
    written = {}
    # Backwards, since "yes" and "go on" are said many times.
    for exchange in reversed(exchanges):
        if not (prompt := exchange.prompt):
            continue
        if (mark := prompt.mark or mark_of(prompt.text)) in marks:
            at = len(marks) - 1 - marks[::-1].index(mark)
            written[exchange] = passages[at][1:] if prompt.text else passages[at]
            del marks[at:]
        elif passages and exchange is exchanges[-1] and prompt.text.startswith("/"):
            # The host writes a slash command in its own way.
            written[exchange] = [turn for turn in passages[-1] if turn.speaker == "agent"]
    return written


def transcript_named(entries: Iterable[Entry]) -> str | None:
    named = [entry.transcript for entry in entries if entry.transcript]
    return named[-1] if named and os.path.isfile(named[-1]) else None


def mark_of(text: str) -> str:
    return digest(" ".join(text.split())[:_MARKED_CHARACTERS])


def numbered(turns: Iterable[Turn]) -> list[Turn]:
    return [replace(turn, line=line, last_line=None) for line, turn in enumerate(turns, 1)]


def turns_of(exchange: Exchange, written: list[Turn]) -> Iterator[Turn]:
    if exchange.prompt and exchange.prompt.text:
        yield Turn(speaker="person", text=exchange.prompt.text, line=0)
    yield from written
    if paths := sorted(exchange.paths):
        yield Turn(speaker="agent", kind="action", text="", line=0, edited=paths)
    known = {turn.text.strip() for turn in written}
    for reply in exchange.replies:
        if reply not in known:
            yield Turn(speaker="agent", text=reply, line=0)


def _passages(transcript: str, prompts: set[str]) -> list[list[Turn]]:
    """Each prompt, with the words that follow it.

    The person also speaks in mid-turn, by refusing a tool or answering the agent's question.
    """
    passages: list[list[Turn]] = []
    is_in_call = False
    # The spool stands without the transcript, which is the host's to move or reshape.
    with suppress(OSError, LorepipeError):
        for turn in _ending(transcript):
            if turn.speaker == "tool" or turn.kind not in ("speech", "thinking"):
                is_in_call = turn.kind in ("action", "result")
                continue
            turn = replace(turn, text=fit_to_keep(turn.text))
            if turn.speaker == "person" and (mark_of(turn.text) in prompts or not is_in_call):
                passages.append([])
            if passages:
                passages[-1].append(turn)
            is_in_call = is_in_call and turn.speaker == "person"
    return passages


def _ending(transcript: str) -> Conversation:
    if os.path.getsize(transcript) <= _MOST_READ or not transcript.endswith(".jsonl"):
        return open_transcript(transcript)
    with open(transcript, "rb") as file:
        file.seek(-_MOST_READ, os.SEEK_END)
        return transcript_of(decode_document(file.read(_MOST_READ).partition(b"\n")[2]))
