"""Distilling and verifying each conversation's share of a commit."""

from collections.abc import Iterable

from msgspec import Struct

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
from lorepipe.wire import Draft, Evidence, Trailer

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

    def quoted(self, evidence: Evidence) -> set[Exchange]:
        """The used exchanges in which these words were said."""
        quote = _squeezed(evidence.quote)
        used = self.share.used
        return {each for each in used for turn in self.turns[each] if quote in _squeezed(turn.text)}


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

    def stands(trailer: Trailer, evidence: Evidence) -> bool:
        sources = reading.quoted(evidence) if abandoned and trailer.key != "Ruled-out" else None
        return mark_of(trailer.value) not in given and not (sources and sources <= abandoned)

    pairs = [pair for pair in zip(draft.trailers, draft.evidence, strict=True) if stands(*pair)]
    return Draft([trailer for trailer, _ in pairs], [evidence for _, evidence in pairs])


def _squeezed(text: str) -> str:
    return " ".join(text.split())
