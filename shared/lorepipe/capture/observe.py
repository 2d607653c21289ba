"""Starting and stopping, for every work tree of a clone.

What a commit does with its conversations: a record or a suggestion, an invitation, clearing.

Distilling and verifying each conversation's share of a commit.

Distilling for HEAD on request, at any time after it was made.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.capture import pending, spool
from lorepipe.capture.distiller.distil import distil, shows_signs_of_decision
from lorepipe.capture.exchanges import (
    Exchange,
    Involved,
    Share,
    exchanges_of,
    involved,
    is_original,
    mark_of,
    numbered,
    share_of,
    transcript_named,
    turns_of,
    uncommitted,
    written_in,
)
from lorepipe.capture.pending import Pending
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.spool import (
    Entry,
    Spool,
    leave_excerpt,
    leave_invitation,
    withdraw_invitations,
)
from lorepipe.capture.stage import finished
from lorepipe.capture.suggestions import accept, waiting
from lorepipe.capture.verify import verify
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.protocol.parse import read_message
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Draft, Evidence, Notice, Trailer


def start(repo: Repository) -> Notice:
    if repo.root is None:
        raise LorepipeError(f"{repo.git_dir} has no work tree here; run this in a checkout")
    if spool.is_on(repo.common_dir):
        return Notice("unchanged", "observation is already on")
    spool.turn_on(repo.common_dir)
    return Notice(
        "observing",
        "observation is on: prompts and agents' replies are kept, with secrets masked, in "
        f"{Spool(repo.git_dir).folder} until a commit uses them; commitlore stop ends it",
    )


def stop(repo: Repository, *, keep: bool) -> Notice:
    was_on = spool.is_on(repo.common_dir)
    spool.turn_off(repo.common_dir)
    conversations = 0
    for git_dir in spool.git_dirs(repo.common_dir):
        conversations += Spool(git_dir).summary().conversations
        withdraw_invitations(git_dir, older_than=0)
        if not keep:
            Spool(git_dir).erase()
    state = "observation is off" if was_on else "observation was already off"
    if not conversations:
        return Notice("stopped" if was_on else "unchanged", f"{state}, and the spool is empty")
    held = f"{conversations} conversation{'s' if conversations > 1 else ''}"
    fate = "is kept for later commits" if keep else "was deleted"
    return Notice("stopped", f"{state}, and the spool of {held} {fate}")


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
    diff, waiting = pending.diff_of(repo, commit), uncommitted(repo)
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
    transcript = transcript_named(conversation.entries) if spool.is_on(repo.common_dir) else None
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


_LABELS = {"person": "User", "agent": "Assistant"}


def stage(repo: Repository, conversations: list[Involved], policy: Policy) -> None:
    """The spool stays as it is, since the commit may yet be refused."""
    if drafts := best(draft_from(repo, conversations, None), policy):
        from lorepipe.capture.stage import stage_observed

        stage_observed(repo, drafts)


def settle(repo: Repository, conversations: list[Involved], commit: str) -> list[str]:
    """The spool is cleared last, so that a kill on the way loses nothing."""
    policy = load_policy(repo)
    readings = draft_from(repo, conversations, commit)
    blocks = read_message(repo.text("log", "-1", "--format=%B", commit, "--"))
    is_wanting = not blocks and policy.mode != "off"
    drafts = best(readings, policy) if is_wanting else []
    lines = _suggest(repo, drafts, commit) if drafts else []
    given = [trailer.value for block in blocks for trailer in block.trailers]
    given += [trailer.value for draft in drafts for trailer in draft.trailers]
    for reading in readings:
        untold = [each for each in reading.share.used if not each.entries[0].is_told]
        has_signs = bool(reading.drafts) or shows_signs_of_decision(reading.said(untold))
        if has_signs and untold and is_wanting and spool.is_on(repo.common_dir):
            _invite(repo, reading, commit)
        _clear(repo, reading, given, has_signs)
    return lines


def best(readings: list[Reading], policy: Policy) -> list[Draft]:
    drafts = (draft for reading in readings for draft in reading.drafts)
    return list({_values(each): each for each in drafts}.values())[: policy.max_records_per_commit]


def _suggest(repo: Repository, drafts: list[Draft], commit: str) -> list[str]:
    from lorepipe.capture.pending import announcement, open_store
    from lorepipe.capture.stage import suggest

    with open_store(repo.git_dir) as store:
        waiting = (each for each in store.captures if each.phase == "suggested")
        held = [_values(draft) for pending in waiting for draft in pending.drafts]
    fresh = [draft for draft in drafts if not any(_values(draft) <= each for each in held)]
    return [announcement(suggest(repo, fresh, commit))] if fresh else []


def _invite(repo: Repository, reading: Reading, commit: str) -> None:
    name = reading.conversation.name
    transcript = reading.transcript
    if transcript is None:
        turns = (turn for turn in reading.said(reading.share.used) if turn.text)
        text = "".join(f"{_LABELS[turn.speaker]}: {turn.text}\n\n" for turn in turns)
        transcript = leave_excerpt(repo.git_dir, name, commit, text)
    leave_invitation(repo.git_dir, name, commit, repo.directory, transcript)


def _clear(repo: Repository, reading: Reading, given: list[str], has_signs: bool) -> None:
    before = reading.conversation.entries
    remains = list(_remains(reading, has_signs))
    if remains:
        remains += [entry for entry in before if entry.kind == "drafted"]
        remains += [Entry("drafted", mark=mark_of(value)) for value in given]

    def with_latecomers(entries: list[Entry]) -> list[Entry]:
        if entries[: len(before)] == before:
            return remains + entries[len(before) :]
        return remains + [entry for entry in entries if entry not in before]

    Spool(repo.git_dir).amend(reading.conversation.name, with_latecomers)


def _remains(reading: Reading, has_signs: bool) -> Iterator[Entry]:
    share = reading.share
    used, kept = set(share.used), set(share.kept)
    quoted = (reading.quoted(each) for draft in reading.drafts for each in draft.evidence)
    kept |= set(share.afterwords).difference(*quoted)
    for exchange in reading.exchanges:
        entries = _kept(exchange, reading) if exchange in kept else _bookmark(exchange, reading)
        for entry in entries:
            yield replace(entry, is_told=True) if has_signs and exchange in used else entry


def _kept(exchange: Exchange, reading: Reading) -> Iterator[Entry]:
    """Without the files that are done, or their next change would be laid to this exchange."""
    done = reading.conversation.committed - reading.uncommitted
    for entry in exchange.entries:
        paths = [path for path in entry.paths if path not in done]
        if paths or not entry.paths:
            yield replace(entry, paths=paths)


def _bookmark(exchange: Exchange, reading: Reading) -> Iterator[Entry]:
    """A turn that is still going may commit again. This finds its prompt in the transcript."""
    is_going = exchange is reading.exchanges[-1] and not exchange.replies
    if is_going and reading.transcript and (prompt := exchange.prompt):
        yield replace(prompt, text="", mark=prompt.mark or mark_of(prompt.text))


def _values(draft: Draft) -> frozenset[str]:
    return frozenset(trailer.value for trailer in draft.trailers)


def distil_head(repo: Repository, head: str, policy: Policy) -> list[Pending]:
    """HEAD's suggestions, those that the hook left included. Given consent, they become notes."""
    settle(repo, _conversations(repo, head), head)
    suggestions = _suggestions(repo, head)
    if not (suggestions and policy.has_local_consent):
        return suggestions
    accepted = [accept(repo, pending.id, head) for pending in suggestions]
    withdraw_invitations(repo.git_dir, older_than=0)
    return accepted


def preview(repo: Repository, head: str, policy: Policy) -> list[Draft]:
    """What `distil_head` would offer. The spool stays as it is."""
    fresh = finished(best(draft_from(repo, _conversations(repo, head), head), policy))
    held = [draft for pending in _suggestions(repo, head) for draft in pending.drafts]
    return [replace(draft, commit=head) for draft in (*held, *fresh)]


def _conversations(repo: Repository, head: str) -> list[Involved]:
    """Talk about a file that has changed again since HEAD may be about that change, so it waits."""
    if not is_original(repo, head) or not (everyone := involved(repo, head)):
        return []
    changing = uncommitted(repo)
    done = (replace(each, committed=each.committed - changing) for each in everyone)
    return [c for c in done if any(c.committed.intersection(e.paths) for e in c.entries)]


def _suggestions(repo: Repository, head: str) -> list[Pending]:
    captures, _ = waiting(repo)
    wanted = ("suggested", "observation", head)
    return [each for each in captures if (each.phase, each.origin, each.commit) == wanted]
