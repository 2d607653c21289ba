"""Where verified records go: to the next commit, to a note, or to wait as a suggestion."""

from lorepipe.capture import binding
from lorepipe.capture.pending import sweep as pending_sweep
from lorepipe.capture.pending.store import Pending, Store
from lorepipe.capture.policy import Policy
from lorepipe.git.repository import Repository
from lorepipe.history.annotating import annotate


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
