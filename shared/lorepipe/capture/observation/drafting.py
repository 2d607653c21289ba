"""Distilling and verifying each conversation's share of a commit."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.capture import binding
from lorepipe.capture.distiller import distil
from lorepipe.capture.observation import switch
from lorepipe.capture.observation.exchanges import Exchange, Share, exchanges_of, share_of
from lorepipe.capture.observation.involvement import Involved, uncommitted
from lorepipe.capture.observation.recollection import (
    mark_of,
    numbered,
    transcript_named,
    turns_of,
    written_in,
)
from lorepipe.capture.verifier import verify
from lorepipe.git.repository import Repository
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Draft

_INDEX_SECONDS = 2.0  # A commit waits for us, and the index only serves to find duplicates.


class Reading(Struct):
    """One conversation, as a commit sees it."""

    conversation: Involved
    exchanges: list[Exchange]
    share: Share
    uncommitted: set[str]
    turns: dict[Exchange, list[Turn]]
    transcript: str | None
    """The host's, if the conversation was found in it."""
    drafts: list[Draft] = []

    def said(self, exchanges: Iterable[Exchange]) -> Said:
        return Said(numbered(turn for exchange in exchanges for turn in self.turns[exchange]))

    def quoted(self, draft: Draft, key: str | None = None) -> set[Exchange]:
        """The exchanges whose words the draft, or its trailers with this key, rest on."""
        quotes = [_squeezed(each.quote) for each in draft.evidence if key in (None, each.key)]
        return {
            exchange
            for exchange in self.share.used
            for text in (_squeezed(turn.text) for turn in self.turns[exchange])
            if any(quote in text for quote in quotes)
        }


def draft_from(repo: Repository, involved: list[Involved], commit: str | None) -> list[Reading]:
    if not involved:
        return []
    diff, waiting = binding.diff_of(repo, commit), uncommitted(repo)
    readings = [_read(repo, conversation, waiting) for conversation in involved]
    for reading in readings:
        said = reading.said(reading.share.used)
        pruned = (_pruned(draft, reading) for draft in distil(said, diff))
        if drafts := [draft for draft in pruned if draft.evidence]:
            from lorepipe.history.memory import Memory

            outcomes = verify(drafts, said, diff, Memory.open(repo, budget=_INDEX_SECONDS))
            reading.drafts = [outcome for outcome in outcomes if isinstance(outcome, Draft)]
    return readings


def _read(repo: Repository, conversation: Involved, waiting: set[str]) -> Reading:
    exchanges = exchanges_of(conversation.entries)
    # After a stop, the transcript goes on with words that are not ours to read.
    transcript = transcript_named(conversation.entries) if switch.is_on(repo.common_dir) else None
    share = share_of(exchanges, conversation.committed, waiting)
    written = written_in(transcript, exchanges) if transcript else {}
    turns = {each: list(turns_of(each, written.get(each, []))) for each in exchanges}
    return Reading(conversation, exchanges, share, waiting, turns, transcript if written else None)


def _pruned(draft: Draft, reading: Reading) -> Draft:
    """Without what an earlier commit was given, and what concerned code that did not survive."""
    given = {entry.mark for entry in reading.conversation.entries if entry.kind == "drafted"}
    abandoned = set(reading.share.abandoned)

    def is_moot(key: str) -> bool:
        sources = reading.quoted(draft, key) if abandoned and key != "Ruled-out" else set()
        return bool(sources) and sources <= abandoned

    trailers = [t for t in draft.trailers if mark_of(t.value) not in given and not is_moot(t.key)]
    keys = {trailer.key for trailer in trailers}
    return replace(draft, trailers=trailers, evidence=[e for e in draft.evidence if e.key in keys])


def _squeezed(text: str) -> str:
    return " ".join(text.split())
