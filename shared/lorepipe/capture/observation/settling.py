"""What a commit does with its conversations: a record or a suggestion, an invitation, clearing."""

from collections.abc import Iterator

from msgspec.structs import replace

from lorepipe.capture.distiller import shows_signs_of_decision
from lorepipe.capture.observation import switch
from lorepipe.capture.observation.drafting import Reading, draft_from
from lorepipe.capture.observation.exchanges import Exchange
from lorepipe.capture.observation.invitation import leave_excerpt, leave_invitation
from lorepipe.capture.observation.involvement import Involved
from lorepipe.capture.observation.recollection import mark_of
from lorepipe.capture.observation.spool import Entry, Spool
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.git.repository import Repository
from lorepipe.protocol.messages import read_message
from lorepipe.wire import Draft

_LABELS = {"person": "User", "agent": "Assistant"}


def stage(repo: Repository, conversations: list[Involved], policy: Policy) -> None:
    """The spool stays as it is, since the commit may yet be refused."""
    if drafts := best(draft_from(repo, conversations, None), policy):
        from lorepipe.capture.transaction.steps import stage_observed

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
        if has_signs and untold and is_wanting and switch.is_on(repo.common_dir):
            _invite(repo, reading, commit)
        _clear(repo, reading, given, has_signs)
    return lines


def best(readings: list[Reading], policy: Policy) -> list[Draft]:
    drafts = (draft for reading in readings for draft in reading.drafts)
    return list({_values(each): each for each in drafts}.values())[: policy.max_records_per_commit]


def _suggest(repo: Repository, drafts: list[Draft], commit: str) -> list[str]:
    from lorepipe.capture.pending.store import announcement, open_store
    from lorepipe.capture.transaction.steps import suggest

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
