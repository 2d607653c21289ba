"""Turn observation on and off, and draft records from observed conversations at each commit."""

import shutil
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from lorepipe.capture import pending, spool
from lorepipe.capture.distiller.distil import distil
from lorepipe.capture.exchanges import (
    CommitShare,
    Exchange,
    SpooledConversation,
    find_transcript,
    involved,
    is_original,
    list_turns,
    make_mark,
    mark_stashed,
    read_host_turns,
    renumber,
    split_exchanges,
    split_for_commit,
    uncommitted,
)
from lorepipe.capture.pending import Pending, announce, open_store
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.spool import (
    Spool,
    SpoolEntry,
)
from lorepipe.capture.stage import finish_all, stage_observed, suggest
from lorepipe.capture.suggestions import accept, list_waiting
from lorepipe.capture.verify import verify
from lorepipe.errors import LorepipeError
from lorepipe.files import State, list_git_dirs
from lorepipe.git.commits import read_commits
from lorepipe.git.repository import Repository
from lorepipe.history.memory import Memory
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.screen import shown
from lorepipe.text import decode
from lorepipe.transcripts.turns import Said, Turn
from lorepipe.wire import Draft, Evidence, Gap, Notice, Trailer

_INDEX_SECONDS = 2.0  # A commit waits for us, and the index only serves to find duplicates.


class _Distilled(Struct):
    """One conversation's share of a commit, and the verified drafts that it gave."""

    conversation: SpooledConversation
    exchanges: list[Exchange]
    share: CommitShare
    uncommitted: set[str]
    turns: dict[Exchange, list[Turn]]
    transcript: str | None
    """The host's transcript, if the conversation was found in it."""
    gaps: list[Gap]
    drafts: list[Draft] = []

    def said(self, exchanges: Iterable[Exchange]) -> Said:
        return Said(renumber(turn for exchange in exchanges for turn in self.turns[exchange]))

    def quoted(self, evidence: Evidence) -> set[Exchange]:
        """Find the used exchanges that hold a quote."""
        quote = _squeeze(evidence.quote)
        used = self.share.used
        return {each for each in used for turn in self.turns[each] if quote in _squeeze(turn.text)}


def start(repo: Repository) -> Notice:
    """Turn observation on for every work tree of the clone."""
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
    """Turn observation off, and delete the spool unless `keep` is set."""
    was_on = spool.is_on(repo.common_dir)
    spool.turn_off(repo.common_dir)
    conversations = 0
    for git_dir in list_git_dirs(repo.common_dir):
        conversations += Spool(git_dir).summary().conversations
        _remove_excerpts(git_dir)
        if not keep:
            Spool(git_dir).erase()
    state = "observation is off" if was_on else "observation was already off"
    if not conversations:
        return Notice("stopped" if was_on else "unchanged", f"{state}, and the spool is empty")
    held = f"{conversations} conversation{'s' if conversations > 1 else ''}"
    fate = "is kept for later commits" if keep else "was deleted"
    return Notice("stopped", f"{state}, and the spool of {held} {fate}")


def before_commit(repo: Repository) -> None:
    """Stage drafts for the commit being made, given this clone's consent.

    The spool is kept, since the commit may yet be refused.
    """
    if is_original(repo, None) and (conversations := involved(repo, None)):
        policy = load_policy(repo)
        if policy.has_local_consent and (
            drafts := _choose_best(_distil_each(repo, conversations, None), policy)
        ):
            stage_observed(repo, drafts)


def after_commit(repo: Repository) -> list[str]:
    """Suggest drafts for HEAD, and return the lines that announce them."""
    Spool(repo.git_dir).prune()
    _remove_excerpts(repo.git_dir)
    if repo.head and (conversations := involved(repo, repo.head)) and is_original(repo, repo.head):
        lines, gaps = _settle(repo, conversations, repo.head)
        return [*lines, *(f"lorepipe: {shown(gap.detail)}" for gap in gaps[:1])]
    return []


def distil_head(repo: Repository, head: str, policy: Policy) -> tuple[list[Pending], list[Gap]]:
    """Return HEAD's suggestions, the hook's too. With local consent, write them as notes."""
    _, gaps = _settle(repo, _conversations(repo, head), head)
    suggestions = _suggestions(repo, head)
    if not (suggestions and policy.has_local_consent):
        return suggestions, gaps
    return [accept(repo, pending.id, head) for pending in suggestions], gaps


def preview(repo: Repository, head: str, policy: Policy) -> list[Draft]:
    """Return what `distil_head` would suggest, and change nothing."""
    fresh = finish_all(_choose_best(_distil_each(repo, _conversations(repo, head), head), policy))
    held = [draft for pending in _suggestions(repo, head) for draft in pending.drafts]
    return [replace(draft, commit=head) for draft in (*held, *fresh)]


def _settle(
    repo: Repository, conversations: list[SpooledConversation], commit: str
) -> tuple[list[str], list[Gap]]:
    """Suggest drafts for a new commit. Returns the lines that announce them, and any gaps.

    The used part of the spool is cleared last, so that a kill on the way loses nothing.
    """
    policy = load_policy(repo)
    all_distilled = _distil_each(repo, conversations, commit)
    blocks = read_message(decode(read_commits(repo, [commit])[0].message))
    lacks_record = not blocks and policy.mode != "off"
    drafts = _choose_best(all_distilled, policy) if lacks_record else []
    lines = _suggest(repo, drafts, commit) if drafts else []
    given = [trailer.value for block in blocks for trailer in block.trailers]
    given += [trailer.value for draft in drafts for trailer in draft.trailers]
    for distilled in all_distilled:
        _clear(repo, distilled, given)
    return lines, [gap for each in all_distilled for gap in each.gaps]


def _distil_each(
    repo: Repository, involved: list[SpooledConversation], commit: str | None
) -> list[_Distilled]:
    if not involved:
        return []
    diff, waiting = pending.diff_of(repo, commit), uncommitted(repo)
    all_distilled = [_read(repo, conversation, waiting, commit) for conversation in involved]
    for distilled in all_distilled:
        said = distilled.said(distilled.share.used)
        pruned = (_prune(draft, distilled) for draft in distil(said, diff))
        if drafts := [draft for draft in pruned if draft.evidence]:
            outcomes = verify(
                drafts, said, diff, Memory.open(repo, budget=_INDEX_SECONDS, mine=False)
            )
            distilled.drafts = [outcome for outcome in outcomes if isinstance(outcome, Draft)]
    return all_distilled


def _read(
    repo: Repository, conversation: SpooledConversation, waiting: set[str], commit: str | None
) -> _Distilled:
    exchanges = split_exchanges(conversation.entries)
    mark_stashed(repo, exchanges, commit)
    # After a stop, the transcript goes on with words that are not ours to read.
    transcript = find_transcript(conversation.entries) if spool.is_on(repo.common_dir) else None
    share = split_for_commit(exchanges, conversation.committed, waiting)
    written, gaps = read_host_turns(transcript, exchanges) if transcript else ({}, [])
    turns = {each: list(list_turns(each, written.get(each, []))) for each in exchanges}
    return _Distilled(
        conversation, exchanges, share, waiting, turns, transcript if written else None, gaps
    )


def _prune(draft: Draft, distilled: _Distilled) -> Draft:
    """Drop the trailers that an earlier commit got, or that concern code which did not survive."""
    given = {entry.mark for entry in distilled.conversation.entries if entry.kind == "drafted"}
    abandoned = set(distilled.share.abandoned)

    def is_kept(trailer: Trailer, evidence: Evidence) -> bool:
        sources = distilled.quoted(evidence) if abandoned and trailer.key != "Ruled-out" else None
        return make_mark(trailer.value) not in given and not (sources and sources <= abandoned)

    pairs = [pair for pair in zip(draft.trailers, draft.evidence, strict=True) if is_kept(*pair)]
    return Draft([trailer for trailer, _ in pairs], [evidence for _, evidence in pairs])


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _choose_best(all_distilled: list[_Distilled], policy: Policy) -> list[Draft]:
    drafts = (draft for distilled in all_distilled for draft in distilled.drafts)
    return list({_values(each): each for each in drafts}.values())[: policy.max_records_per_commit]


def _suggest(repo: Repository, drafts: list[Draft], commit: str) -> list[str]:
    with open_store(repo.git_dir) as store:
        waiting = (each for each in store.captures if each.phase == "suggested")
        held = [_values(draft) for pending in waiting for draft in pending.drafts]
    fresh = [draft for draft in drafts if not any(_values(draft) <= each for each in held)]
    return [announce(suggest(repo, fresh, commit))] if fresh else []


def _clear(repo: Repository, distilled: _Distilled, given: list[str]) -> None:
    before = distilled.conversation.entries
    remains = list(_list_remaining(distilled))
    if remains:
        remains += [entry for entry in before if entry.kind == "drafted"]
        remains += [SpoolEntry("drafted", mark=make_mark(value)) for value in given]

    def with_latecomers(entries: list[SpoolEntry]) -> list[SpoolEntry]:
        if entries[: len(before)] == before:
            return remains + entries[len(before) :]
        return remains + [entry for entry in entries if entry not in before]

    Spool(repo.git_dir).amend(distilled.conversation.name, with_latecomers)


def _list_remaining(distilled: _Distilled) -> Iterator[SpoolEntry]:
    share = distilled.share
    kept = set(share.kept)
    quoted = (distilled.quoted(each) for draft in distilled.drafts for each in draft.evidence)
    kept |= set(share.trailing).difference(*quoted)
    for exchange in distilled.exchanges:
        yield from (_without_done_paths if exchange in kept else _bookmark)(exchange, distilled)


def _without_done_paths(exchange: Exchange, distilled: _Distilled) -> Iterator[SpoolEntry]:
    """Yield an exchange's entries without the fully committed files.

    Otherwise the next change to such a file would be attributed to this exchange.
    """
    done = distilled.conversation.committed - distilled.uncommitted - exchange.stashed
    for entry in exchange.entries:
        paths = [path for path in entry.paths if path not in done]
        if paths or not entry.paths:
            yield replace(entry, paths=paths)


def _bookmark(exchange: Exchange, distilled: _Distilled) -> Iterator[SpoolEntry]:
    """Keep a mark of an unfinished turn's prompt, since the turn may commit again."""
    is_going = exchange is distilled.exchanges[-1] and not exchange.replies
    if is_going and distilled.transcript and (prompt := exchange.prompt):
        yield replace(prompt, text="", mark=prompt.mark or make_mark(prompt.text))


def _values(draft: Draft) -> frozenset[str]:
    return frozenset(trailer.value for trailer in draft.trailers)


def _conversations(repo: Repository, head: str) -> list[SpooledConversation]:
    """Find the conversations behind HEAD.

    Talk about a file that has changed again since may be about that change, so it is left out.
    """
    if not is_original(repo, head) or not (everyone := involved(repo, head)):
        return []
    changing = uncommitted(repo)
    done = (replace(each, committed=each.committed - changing) for each in everyone)
    return [c for c in done if any(c.committed.intersection(e.paths) for e in c.entries)]


def _suggestions(repo: Repository, head: str) -> list[Pending]:
    captures, _ = list_waiting(repo)
    wanted = ("suggested", "observation", head)
    return [each for each in captures if (each.phase, each.origin, each.commit) == wanted]


def _remove_excerpts(git_dir: str) -> None:
    """Delete the conversation text that release 0.1 kept for its invitations."""
    shutil.rmtree(State.INVITATIONS.under(git_dir), ignore_errors=True)
