"""Prepare, verify, stage: from a conversation to records that wait for their commit.

`commit` is always a full sha: the capture is then for that commit, and not for what is staged.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from lorepipe.capture import binding
from lorepipe.capture.binding import Binding
from lorepipe.capture.pending import sweep as pending_sweep
from lorepipe.capture.pending.store import Pending, Store, find, open_store
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.transaction.judging import Outcome, Source, finished, judge, mismatch
from lorepipe.capture.transaction.staging import current_drift, replacing, stage_or_suggest
from lorepipe.decoding import decode
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.wire import Draft, Rejection

__all__ = [
    "Outcome",
    "Prepared",
    "Source",
    "capture",
    "permitting_policy",
    "prepare",
    "stage",
    "stage_observed",
    "suggest",
    "verify",
]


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
    from lorepipe.capture.prompt import drafting_prompt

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
