"""Bringing captures up to date with the repository and the clock."""

import os
import time
from contextlib import suppress

from lorepipe.capture.binding import Binding
from lorepipe.capture.pending.store import Pending, Store
from lorepipe.capture.policy import Policy
from lorepipe.git.repository import Repository
from lorepipe.protocol.times import DAY

_FORGOTTEN_AFTER = {".partial": DAY, ".json": 30 * DAY}


def drift(pending: Pending, now: Binding, policy: Policy) -> str | None:
    """What is no longer as it was when the capture was drafted."""
    if now.base != pending.binding.base:
        return "HEAD moved"
    if now.files != pending.binding.files:
        return "the staged change differs"
    if not pending.accepted and policy.identity != pending.policy:
        return "the policy changed"
    return None


def landing(repo: Repository, pending: Pending) -> str | None:
    """The commit since the capture whose message declares all its records."""
    base = pending.binding.base
    if not pending.drafts or repo.head in (None, base):
        return None
    greps = [f"--grep=^Record-Id: {ref}[[:space:]]*$" for ref in pending.record_ids]
    search = ("rev-list", "-1", "--ignore-missing", "--basic-regexp", "--all-match", *greps)
    return repo.text(*search, "HEAD", *([f"^{base}"] if base else []), "--") or None


def reconcile(repo: Repository, store: Store) -> None:
    """Consume what was committed, and keep as a suggestion what can no longer be attached.

    This is post-commit's work, but every reader does it, since that hook may never have run.
    """
    for pending in store.captures:
        if not pending.is_staged:
            continue
        if pending.phase == "applied" and (commit := landing(repo, pending)):
            pending.commit = commit
            store.save(pending.enter("consumed", "attached to the commit's message"))
        elif pending.origin != "endorsement" and pending.binding.base != repo.head:
            store.save(pending.enter("suggested", pending.detail or _missed(pending)))
        elif pending.has_expired:
            store.save(pending.enter("suggested", "it expired"))


def collect(store: Store) -> list[Pending]:
    """Delete, and return, what has waited its time. A staged capture is never deleted."""
    over = [each for each in store.captures if each.has_expired and not each.is_staged]
    for pending in over:
        store.remove(pending.id)
    for entry in os.scandir(store.folder):
        stem, suffix = os.path.splitext(entry.name)
        is_debris = suffix == ".partial" or (suffix == ".json" and stem in store.gaps)
        with suppress(OSError):
            if is_debris and time.time() - entry.stat().st_mtime > _FORGOTTEN_AFTER[suffix]:
                os.unlink(entry.path)
                store.gaps.pop(stem, None)
    return over


def _missed(pending: Pending) -> str:
    return "the commit's message lacks it" if pending.phase == "applied" else "HEAD moved"
