"""Record a decision in one call, from trailers that each quote the agent's own conversation.

The MCP tool `commitlore_record` and `cl-record --quote` both call `record_quoted`.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from lorepipe.capture.authoring import choose_destination, list_reach
from lorepipe.capture.binding import Binding
from lorepipe.capture.drafts import CITED_KEYS, CheckedDraft, DraftFault, finish, reject
from lorepipe.capture.evidence import QuoteSearch
from lorepipe.capture.pending import Pending, diff_of
from lorepipe.capture.stage import CaptureSource, require_policy, stage_record
from lorepipe.capture.verify import verify
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.transcripts.read import open_transcript
from lorepipe.transcripts.recent import recent_transcripts
from lorepipe.transcripts.turns import Conversation, Said, Turn
from lorepipe.wire import Draft, Evidence, Gap, Rejection, Trailer

_TRANSCRIPTS_READ = 8
_IDLE_SECONDS = 5 * 60
_RECORDED = DraftFault("canonical-duplicate", "a record of this commit already says this")
_ALONE = DraftFault("malformed-trailers", "it qualifies a Limit, Ruled-out or Warn; none passed")


class QuotedTrailer(NamedTuple):
    """A trailer, and the words that it rests on. One that claims nothing needs no quote."""

    key: str
    value: str
    quote: str = ""


class QuotedOutcome(NamedTuple):
    """`pending` holds the trailers that passed, as one record. Each other has a rejection."""

    pending: Pending
    rejections: list[Rejection]
    gaps: list[Gap]
    paths: list[str]
    """The files and folders that the record reaches."""


class _WithoutCalls:
    """A conversation without the agent's calls of tools.

    The host writes a call into the transcript before it runs, so any quote would be found there.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def __iter__(self) -> Iterator[Turn]:
        return (turn for turn in self._conversation if turn.kind != "action")

    @property
    def gaps(self) -> list[Gap]:
        # The host is still at work, so its last row may well be half written.
        return [gap for gap in self._conversation.gaps if gap.reason != "transcript-cut"]


def record_quoted(
    repo: Repository,
    trailers: Sequence[QuotedTrailer],
    *,
    commit: str | None = None,
    transcript: CaptureSource | None = None,
) -> QuotedOutcome:
    """Verify each trailer, and store those that pass as one drafted record.

    It is for `commit`, or else for the staged change, or else for HEAD. A trailer that is given
    twice cites both quotes. `transcript` counts only where the host keeps none.
    """
    policy = require_policy(repo)
    if not trailers:
        raise LorepipeError("there is no trailer to record; give a Limit, Ruled-out or Warn")
    commit, staged = choose_destination(repo, commit)
    diff = diff_of(repo, commit)
    quotes = [Evidence(t.key, "transcript", t.quote, "") for t in trailers if t.quote.strip()]
    conversation, search = _choose_conversation(repo, quotes, transcript)
    singles = _make_drafts(trailers, search, diff)
    with closing(Memory.open(repo, tips=[commit] if commit else None, mine=False)) as memory:
        passed, rejections = _verify_each(singles, conversation, diff, memory, commit)
        gaps = [*conversation.gaps, *memory.gaps]
    if passed is None:
        empty = Pending(binding=staged or Binding(None, {}), commit=commit).advance("fail")
        return QuotedOutcome(replace(empty, expires_at=""), rejections, gaps, [])
    pending = stage_record(repo, finish(passed, "drafted"), commit, staged, policy)
    paths = list_reach(repo, pending.drafts[0].trailers, commit, staged)
    return QuotedOutcome(pending, rejections, gaps, paths)


def _choose_conversation(
    repo: Repository, quotes: Sequence[Evidence], given: CaptureSource | None
) -> tuple[Conversation, QuoteSearch]:
    """Return the most recent conversation that holds the most quotes, and where they are in it."""
    paths = recent_transcripts(repo.common_dir)[:_TRANSCRIPTS_READ]
    if not paths and given is None:
        raise LorepipeError(
            "no host has named this conversation's transcript to our hooks; give the turns that"
            " hold the quotes as the transcript"
        )
    candidates: Iterable[Conversation] = map(open_transcript, paths)
    # A host that keeps a transcript is writing it now. Older ones may be another host's.
    if given and all(os.path.getmtime(path) < time.time() - _IDLE_SECONDS for path in paths):
        candidates = [given.conversation]
    best: tuple[Conversation, QuoteSearch] = Said([]), QuoteSearch([])
    most = -1
    for conversation in map(_WithoutCalls, candidates):
        search = QuoteSearch(quotes)
        for turn in conversation:
            search.read_turn(turn)
        if (found := sum(bool(search.find(each.quote)) for each in quotes)) > most:
            best, most = (conversation, search), found
        if found == len(quotes):
            break
    return best


def _make_drafts(trailers: Sequence[QuotedTrailer], spoken: QuoteSearch, diff: str) -> list[Draft]:
    """Make a draft of each distinct trailer. A quote that was not said may be from the diff."""
    changed = QuoteSearch(Evidence(t.key, "diff", t.quote, "") for t in trailers)
    changed.read_diff(diff)
    cited: dict[Trailer, list[Evidence]] = {}
    for key, value, quote in trailers:
        evidence = cited.setdefault(Trailer(key, value), [])
        if quote.strip():
            is_diffs = changed.find(quote) and not spoken.find(quote)
            evidence.append(Evidence(key, "diff" if is_diffs else "transcript", quote, ""))
    return [Draft([trailer], evidence) for trailer, evidence in cited.items()]


def _verify_each(
    singles: list[Draft], conversation: Conversation, diff: str, memory: Memory, commit: str | None
) -> tuple[Draft | None, list[Rejection]]:
    """Join the one-trailer drafts that pass into one, and reject each of the others."""
    recorded = {t for each in memory.declared_by(filter(None, [commit])) for t in each.trailers}
    claims = [draft for draft in singles if draft.trailers[0].key in CITED_KEYS]
    checked = verify(
        (reject(each, _RECORDED) if each.trailers[0] in recorded else each for each in claims),
        conversation,
        diff,
        memory,
    )
    rejections = [each for each in checked if isinstance(each, Rejection)]
    passed = [each for each in checked if isinstance(each, Draft)]
    others = [draft for draft in singles if draft not in claims]
    if not passed:
        return None, [*rejections, *(reject(draft, _ALONE) for draft in others)]

    def try_joining(parts: list[Draft]) -> CheckedDraft:
        trailers = [trailer for part in parts for trailer in part.trailers]
        evidence = [cited for part in parts for cited in part.evidence]
        return verify([Draft(trailers, evidence)], conversation, diff, memory)[0]

    if isinstance(joined := try_joining([*passed, *others]), Draft):
        return joined, rejections
    # Some trailer is wrong only beside the others, as a second Blast or a dangling id is.
    record = passed[0]
    for part in [*passed[1:], *others]:
        if isinstance(joined := try_joining([record, part]), Draft):
            record = joined
        else:
            rejections.append(reject(part, DraftFault(joined.reason, joined.detail)))
    return record, rejections
