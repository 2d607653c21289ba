"""Prepare, verify, stage: from a conversation to records that wait for their commit.

`commit` is always a full sha: the capture is then for that commit, and not for what is staged.

Which drafts stand for a capture: the verifier's word, then the policy's.

Where verified records go: to the next commit, to a note, or to wait as a suggestion.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from hashlib import file_digest, sha256
from typing import NamedTuple

from lorepipe.capture import pending as binding
from lorepipe.capture import pending as pending_sweep
from lorepipe.capture.drafts import finish
from lorepipe.capture.pending import Binding, Pending, Store, find, open_store
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.verify import verify as verify_drafts
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.history.annotate import annotate
from lorepipe.history.memory import Memory
from lorepipe.text import decode
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft, Gap, Rejection


class Source(NamedTuple):
    """A conversation, and how to know it again. A file may grow between two steps."""

    conversation: Conversation
    path: str | None = None
    text: str | None = None

    @classmethod
    def of_file(cls, path: str) -> "Source":
        from lorepipe.transcripts.read import open_transcript

        return cls(open_transcript(path), os.path.realpath(path) if os.path.isfile(path) else None)

    @classmethod
    def of_text(cls, text: str) -> "Source":
        from lorepipe.transcripts.read import transcript_of

        return cls(transcript_of(text), text=text)

    def hash(self) -> str | None:
        if self.path is None:
            return None if self.text is None else sha256(self.text.encode()).hexdigest()
        with open(self.path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()


class Outcome(NamedTuple):
    """`pending.drafts` are the records that stood."""

    pending: Pending
    rejections: list[Rejection]
    gaps: list[Gap]


def mismatch(pending: Pending, detail: str) -> Outcome:
    return Outcome(pending.enter("empty", detail), [Rejection("source-mismatch", detail)], [])


def judge(
    repo: Repository,
    pending: Pending,
    policy: Policy,
    drafts: Sequence[Draft | Rejection],
    source: Source,
    given_diff: str | None,
) -> Outcome:
    diff = binding.diff_of(repo, pending.commit)
    if given_diff and not binding.is_part_of(given_diff, diff):
        change = "the commit's" if pending.commit else "what is staged"
        return mismatch(pending, f"the diff is not {change}")
    rejections = [each for each in drafts if isinstance(each, Rejection)]
    candidates = [each for each in drafts if isinstance(each, Draft)]
    results: list[Draft | Rejection] = []
    gaps: list[Gap] = []
    if candidates:
        tips = [pending.commit] if pending.commit else None
        with closing(Memory.open(repo, tips=tips)) as memory:
            results = verify_drafts(candidates, source.conversation, diff, memory)
            gaps = [*source.conversation.gaps, *memory.gaps]
    rejections += [each for each in results if isinstance(each, Rejection)]
    stood: list[Draft] = []
    for draft in finished([each for each in results if isinstance(each, Draft)]):
        if draft.commit and not (pending.commit or "").startswith(draft.commit):
            detail = "it was drafted for another commit; name that one with --commit"
            rejections.append(Rejection("source-mismatch", detail, draft.trailers))
        elif len(stood) >= policy.max_records_per_commit:
            detail = f"the policy's max_records_per_commit is {policy.max_records_per_commit}"
            rejections.append(Rejection("too-many-records", detail, draft.trailers))
        else:
            stood.append(draft)
    pending.drafts = stood
    pending.enter("verified" if stood else "empty")
    return Outcome(pending, rejections, gaps)


def finished(drafts: Sequence[Draft]) -> list[Draft]:
    return [finish(draft, "drafted") for draft in drafts]


def current_drift(repo: Repository, pending: Pending, policy: Policy) -> str | None:
    now = pending.binding if pending.commit else binding.staged_binding(repo)
    return pending_sweep.drift(pending, now, policy)


def stage_or_suggest(repo: Repository, store: Store, pending: Pending, policy: Policy) -> Pending:
    pending_sweep.collect(store)
    if reason := _reason_to_ask(repo, pending, policy):
        pending.announced = pending.commit is not None
        return replacing(store, pending.enter("suggested", reason))
    if pending.commit is None:
        return replacing(store, pending.enter("staged"))
    replacing(store, pending.enter("suggested", "its note could not be written"))
    annotate(repo, {pending.commit: [draft.trailers for draft in pending.drafts]}, "Capture")
    return store.save(pending.enter("consumed", "written as a note"))


def _reason_to_ask(repo: Repository, pending: Pending, policy: Policy) -> str | None:
    if policy.mode == "suggest":
        return "the policy's mode is suggest"
    if pending.commit and not policy.has_local_consent:
        return "its commit is already made"
    if pending.commit is None and binding.is_replaying(repo):
        return "a merge, rebase or cherry-pick is under way"
    return current_drift(repo, pending, policy)


def replacing(store: Store, pending: Pending) -> Pending:
    """Capturing the same records again renews them, and leaves no twin to settle."""
    store.save(pending)
    records = [draft.trailers for draft in pending.drafts]
    for held in store.captures:
        is_same = [draft.trailers for draft in held.drafts] == records
        is_twin = is_same and held.commit in (None, pending.commit)
        if is_twin and held is not pending and (held.is_staged or held.phase == "suggested"):
            store.remove(held.id)
    return pending


class Prepared(NamedTuple):
    pending: Pending
    policy: Policy
    prompt: str
    diff: str
    diff_hash: str
    tree: str


def prepare(
    repo: Repository, source: Source, *, unattended: bool = False, commit: str | None = None
) -> Prepared:
    """Bind a new capture to the change and the policy, and say what to ask the agent."""
    from lorepipe.capture.harvest import drafting_prompt

    policy = permitting_policy(repo, unattended=unattended)
    tree = repo.text("rev-parse", f"{commit}^{{tree}}") if commit else binding.staged_tree(repo)
    pending = _begin(repo, policy, commit, unattended=unattended)
    pending.transcript_path, pending.transcript_hash = source.path, source.hash()
    raw = binding.diff_of(repo, commit).encode() if commit else binding.staged_diff(repo)
    diff = decode(raw)
    prompt = drafting_prompt(source.conversation, diff, max_records=policy.max_records_per_commit)
    with open_store(repo.git_dir) as store:
        pending_sweep.collect(store)
        store.save(pending)
    return Prepared(pending, policy, prompt, diff, sha256(raw).hexdigest(), tree)


def verify(
    repo: Repository,
    capture_id: str,
    drafts: Sequence[Draft | Rejection],
    source: Source | None = None,
    diff: str | None = None,
) -> Outcome:
    """Check drafts against what was prepared. A capture that accepted nothing may try again."""
    with open_store(repo.git_dir) as store:
        pending = _unverified(store, capture_id)
    policy = permitting_policy(repo, unattended=pending.unattended)
    if drift := current_drift(repo, pending, policy):
        raise LorepipeError(f"{drift} since this capture was prepared; prepare it again")
    if source is None:
        if pending.transcript_path is None:
            raise LorepipeError("this capture's transcript was no file; give it with --transcript")
        source = Source.of_file(pending.transcript_path)
    if not _is_prepared_from(pending, source):
        return mismatch(pending, "the transcript is not the one that was prepared")
    outcome = judge(repo, pending, policy, drafts, source, diff)
    with open_store(repo.git_dir) as store:
        _unverified(store, pending.id)  # Verifying is slow, so it is done without the lock.
        store.save(pending)
    return outcome


def stage(repo: Repository, capture_id: str) -> Pending:
    """The capture is then `staged`, `suggested`, `consumed` by a note, or still `empty`."""
    with open_store(repo.git_dir) as store:
        pending = find(store.captures, capture_id)
        if pending.phase == "prepared":
            raise LorepipeError(
                f"capture {pending.short_id} is not verified; run cl-capture verify first"
            )
        if pending.phase != "verified":
            pending_sweep.reconcile(repo, store)
            return pending
        return stage_or_suggest(
            repo, store, pending, permitting_policy(repo, unattended=pending.unattended)
        )


def capture(
    repo: Repository,
    drafts: Sequence[Draft | Rejection],
    source: Source,
    *,
    diff: str | None = None,
    unattended: bool = False,
    commit: str | None = None,
) -> Outcome:
    """The whole transaction. Nothing is stored unless a record stands."""
    policy = permitting_policy(repo, unattended=unattended)
    pending = _begin(repo, policy, commit, unattended=unattended)
    outcome = judge(repo, pending, policy, drafts, source, diff)
    if not pending.drafts:
        pending.expires_at = ""
        return outcome
    with open_store(repo.git_dir) as store:
        stage_or_suggest(repo, store, pending, policy)
    return outcome


def stage_observed(repo: Repository, drafts: Sequence[Draft]) -> Pending:
    """Stage verified drafts for the commit being made. A deliberate capture goes before them."""
    policy = permitting_policy(repo)
    pending = _begin(repo, policy, None, unattended=True)
    pending.origin, pending.drafts = "observation", finished(drafts)
    with open_store(repo.git_dir) as store:
        return stage_or_suggest(repo, store, pending, policy)


def suggest(repo: Repository, drafts: Sequence[Draft], commit: str) -> Pending:
    """Keep verified drafts for a commit. The caller tells the user, with `announcement`."""
    pending = Pending(binding=Binding(None, {}), commit=commit, drafts=finished(drafts))
    pending.origin, pending.announced = "observation", True
    with open_store(repo.git_dir) as store:
        pending_sweep.collect(store)
        return replacing(store, pending.enter("suggested"))


def permitting_policy(repo: Repository, *, unattended: bool = False) -> Policy:
    """The policy in force. Raises if it forbids this capture."""
    policy = load_policy(repo)
    if policy.mode == "off":
        raise LorepipeError(
            f"capture is off in {policy.source('mode')}; commitlore auto on turns it on"
        )
    if unattended and not policy.unattended:
        cause = policy.error or "consent with: commitlore auto on --local"
        raise LorepipeError(f"unattended capture has no consent here; {cause}")
    return policy


def _begin(repo: Repository, policy: Policy, commit: str | None, *, unattended: bool) -> Pending:
    if commit is None and repo.root is None:
        raise LorepipeError("nothing can be staged without a work tree; use --commit")
    bound = Binding(None, {}) if commit else binding.staged_binding(repo)
    pending = Pending(binding=bound, commit=commit, policy=policy.identity, unattended=unattended)
    return pending.enter("prepared")


def _unverified(store: Store, capture_id: str) -> Pending:
    pending = find(store.captures, capture_id)
    if pending.phase not in ("prepared", "empty"):
        raise LorepipeError(
            f"capture {pending.short_id} is already {pending.phase}; prepare another"
        )
    return pending


def _is_prepared_from(pending: Pending, source: Source) -> bool:
    if source.path and source.path == pending.transcript_path:
        return True
    return pending.transcript_hash is None or source.hash() in (None, pending.transcript_hash)
