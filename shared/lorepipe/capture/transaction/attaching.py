"""Putting staged records into the message of the commit that they were drafted for."""

import os
from hashlib import sha256

from lorepipe.capture.binding import Binding, is_replaying, staged_binding
from lorepipe.capture.pending import sweep as pending_sweep
from lorepipe.capture.pending.store import Pending, Store, announcement, open_store
from lorepipe.capture.pending.target import target_of
from lorepipe.capture.policy import Policy, load_policy
from lorepipe.capture.transaction.placing import declared_ids, with_preview, with_records
from lorepipe.git.message_file import stored_message
from lorepipe.git.repository import Repository
from lorepipe.storage import write_whole


def attach(repo: Repository, path: str, *, is_new: bool = True, is_template: bool = False) -> None:
    """For prepare-commit-msg. `is_new` is false for an amend or a revert.

    Git aborts on an empty message or an untouched template, and trailers would defeat that.
    Such a message gets a comment now, and its records from `attach_awaiting`.
    """
    content = _read(path)
    stored = stored_message(content, repo.config).text
    with open_store(repo.git_dir) as store:
        chosen = _choose(repo, store, declared_ids(stored), is_new=is_new)
        is_unwritten = is_template or _says_nothing(stored)
        for pending in chosen:
            pending.enter("applied")
            if is_unwritten:
                pending.awaits, pending.untouched = os.path.realpath(path), _hash(stored)
            store.save(pending)
        _write(
            path, content, (with_preview if is_unwritten else with_records)(content, chosen, repo)
        )


def attach_awaiting(repo: Repository, path: str) -> None:
    """For commit-msg: the editor has closed, so add what `attach` held back."""
    with open_store(repo.git_dir) as store:
        awaiting = [each for each in store.captures if each.awaits == os.path.realpath(path)]
        if not awaiting or is_replaying(repo):
            return
        content, now = _read(path), staged_binding(repo)
        stored = stored_message(content, repo.config).text
        if not _says_nothing(stored):
            due = [
                each
                for each in awaiting
                if each.untouched != _hash(stored)
                and (each.origin == "endorsement" or each.binding == now)
            ]
            _write(path, content, with_records(content, due, repo))
        for pending in awaiting:
            store.save(pending.enter("applied"))


def consume(repo: Repository) -> list[str]:
    """For post-commit. Returns a line for each suggestion that the user has not heard of."""
    with open_store(repo.git_dir) as store:
        pending_sweep.reconcile(repo, store)
        pending_sweep.collect(store)
        unheard = [e for e in store.captures if e.phase == "suggested" and not e.announced]
        for pending in unheard:
            pending.commit, pending.announced = target_of(repo, pending), True
            store.save(pending)
    return [announcement(pending) for pending in unheard]


def _choose(repo: Repository, store: Store, declared: set[str], *, is_new: bool) -> list[Pending]:
    """Newest first, as many as the policy allows. The others learn why they were passed over."""
    now, policy = staged_binding(repo), load_policy(repo)
    staged = [each for each in store.captures if each.is_staged]
    # A retry's message may already hold a capture, which then keeps its place.
    staged.sort(key=lambda e: (declared.isdisjoint(e.record_ids), e.origin == "observation"))
    room = policy.max_records_per_commit
    chosen: list[Pending] = []
    for pending in staged:
        size = 0 if pending.accepted else len(pending.drafts)
        reason = _obstacle(repo, pending, now, policy, is_new=is_new)
        is_namesake = any(set(pending.record_ids) & set(each.record_ids) for each in chosen)
        if reason or is_namesake or size > room:
            pending.detail, pending.awaits = reason or "the commit had its share of records", None
            store.save(pending)
        else:
            room -= size
            chosen.append(pending)
    return chosen


def _obstacle(
    repo: Repository, pending: Pending, now: Binding, policy: Policy, *, is_new: bool
) -> str | None:
    if pending.has_expired:
        return "it expired"
    if not is_new and not pending.binding.files:
        return "the commit was an amend or a revert"
    if pending.origin == "endorsement":
        return _obstacle_to_endorsing(repo, pending)
    return pending_sweep.drift(pending, now, policy)


def _obstacle_to_endorsing(repo: Repository, pending: Pending) -> str | None:
    """On a branch that lacks the original, commit-msg would refuse every commit."""
    from lorepipe.capture.pending.settling import fault_in

    if pending_sweep.landing(repo, pending):
        return "it is already committed"
    return fault_in(repo, pending.drafts, repo.head)


def _says_nothing(stored: str) -> bool:
    lines = stored.split("\n")
    return all(not line.strip() or line.startswith("Signed-off-by: ") for line in lines)


def _hash(text: str) -> str:
    return sha256(_encoded(text.strip())).hexdigest()


def _read(path: str) -> str:
    """Whatever the message's encoding, its bytes go back as they came."""
    with open(path, "rb") as file:
        return file.read().decode(errors="surrogateescape")


def _write(path: str, before: str, after: str) -> None:
    if after != before:
        write_whole(path, _encoded(after), durable=False)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
