"""Keep captures between their drafting and their commit, and move them from phase to phase.

Each is a private file in the work tree's own git directory, bound to the change that it was drafted
for.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec

from lorepipe.capture.binding import Binding, find_commits, follow_rewrite, is_stashed
from lorepipe.capture.policy import Policy
from lorepipe.errors import LorepipeError
from lorepipe.files import PRIVATE, State, locked, read_if_present, write_whole
from lorepipe.git.commits import read_commits
from lorepipe.git.diffs import read_commit_patch, read_staged_patch
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import (
    find_by_message,
)
from lorepipe.git.worktree import list_uncommitted
from lorepipe.protocol.parse import read_message
from lorepipe.protocol.records import Block
from lorepipe.protocol.values import DAY, format_instant
from lorepipe.text import decode, decode_document
from lorepipe.wire import Capture, Draft, Gap, Trailer

VERSION = 1
SHORT_ID = 8

Phase = Literal["prepared", "empty", "verified", "staged", "applied", "suggested", "consumed"]
Origin = Literal["capture", "observation", "endorsement", "commitlore", "record"]

Step = Literal["pass", "fail", "stage", "suggest", "resume", "apply", "commit", "accept", "note"]

_UNVERIFIED: tuple[Phase, ...] = ("prepared", "empty")
_STAGED: tuple[Phase, ...] = ("staged", "applied")
_UNWRITTEN: tuple[Phase, ...] = ("verified", "suggested", *_STAGED)
TRANSITIONS: dict[Step, tuple[tuple[Phase, ...], Phase]] = {
    "pass": (_UNVERIFIED, "verified"),  # A draft passed the verifier.
    "fail": (_UNVERIFIED, "empty"),  # None did, and the caller may try again.
    "stage": (("verified",), "staged"),  # It waits for the next commit.
    "suggest": (("verified", *_STAGED), "suggested"),  # It waits for a person.
    "resume": (("suggested",), "staged"),  # Its change is being committed after all.
    "apply": (_STAGED, "applied"),  # It is in a message, whose commit may yet be refused.
    "commit": (("applied", "suggested"), "consumed"),  # A commit's message holds it.
    "accept": (_UNWRITTEN, "staged"),  # A person wants it on the next commit.
    "note": (_UNWRITTEN, "consumed"),  # A note holds it.
}
"""For each step in a capture's life: the phases that allow it, and the phase that it leads to."""

_LIFETIMES: dict[Phase, int] = {"staged": 5 * 60, "suggested": 30 * DAY}
_LOCK_SECONDS = 10

_DEBRIS_SECONDS = {".partial": DAY, ".json": 30 * DAY}


class Pending(msgspec.Struct, kw_only=True):
    """A capture. `binding` is the change that it is for, and `commit` the one that made it."""

    version: int = VERSION
    id: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    phase: Phase = "prepared"
    origin: Origin = "capture"
    created_at: str = msgspec.field(default_factory=lambda: format_instant(time.time()))
    expires_at: str = ""
    changed_ns: int = 0
    """When it entered its phase, precisely enough to order two captures of one second."""
    binding: Binding
    commit: str | None = None
    policy: str = ""
    """The identity of the policy that it was prepared under."""
    transcript_path: str | None = None
    transcript_hash: str | None = None
    unattended: bool = False
    accepted: bool = False
    """Whether a person asked for it, in which case the policy does not apply."""
    announced: bool = False
    is_displaced: bool = False
    """Whether it became a suggestion only because another commit came before its change."""
    awaits: str | None = None
    """The message file that it is added to once the editor has closed."""
    untouched: str = ""
    """The hash of that message as the editor got it."""
    drafts: list[Draft] = []
    detail: str = ""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def record_ids(self) -> list[str]:
        return [Block(draft.trailers).ref for draft in self.drafts]

    @property
    def is_staged(self) -> bool:
        """Whether it waits for a commit. An applied one does, since a commit can be refused."""
        return self.phase in _STAGED

    @property
    def is_unverified(self) -> bool:
        return self.phase in _UNVERIFIED

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= format_instant(time.time())

    def advance(self, step: Step, detail: str = "") -> "Pending":
        """Take a step of `TRANSITIONS`. Nothing else changes a capture's phase."""
        allowed, phase = TRANSITIONS[step]
        if self.phase not in allowed:
            raise LorepipeError(f"capture {self.short_id} is already {self.phase}")
        self.phase, self.detail, self.awaits, self.is_displaced = phase, detail, None, False
        return self.restart_clock()

    def restart_clock(self) -> "Pending":
        # What was asked for by name can wait as long as a suggestion does.
        waits = self.is_staged and self.origin in ("endorsement", "record")
        lifetime = _LIFETIMES.get("suggested" if waits else self.phase, DAY)
        self.changed_ns = time.time_ns()
        self.expires_at = format_instant(time.time() + lifetime)
        return self

    def line(self) -> Capture:
        return Capture(
            id=self.id,
            phase=self.phase,
            drafts=self.drafts,
            commit=self.commit,
            created_at=self.created_at,
            expires_at=self.expires_at or None,
            detail=self.detail,
        )


class PendingStore:
    """Every capture of one work tree, newest first. Open it with `open_store`."""

    def __init__(self, git_dir: str, *, is_read_only: bool = False) -> None:
        self.is_read_only = is_read_only
        """Whether changes are kept in memory only."""
        self.folder = State.PENDING.under(git_dir)
        self.marker = State.ARMED.under(git_dir)
        self.captures: list[Pending] = []
        self.gaps: dict[str, Gap] = {}
        """A gap for each file that could not be read, by its id."""
        for name in sorted(os.listdir(self.folder)) if os.path.isdir(self.folder) else ():
            if name.endswith(".json"):
                self._load(name.removesuffix(".json"))
        self.captures.sort(key=lambda pending: pending.changed_ns, reverse=True)

    def path(self, capture_id: str) -> str:
        return os.path.join(self.folder, f"{capture_id}.json")

    def save(self, pending: Pending) -> Pending:
        if not self.is_read_only:
            # The marker comes first: after a kill, hooks may run for nothing but never miss one.
            if _needs_hooks(pending) and not os.path.exists(self.marker):
                write_whole(self.marker, b"", mode=PRIVATE, durable=False)
            write_whole(self.path(pending.id), msgspec.json.encode(pending) + b"\n", mode=PRIVATE)
        if all(held is not pending for held in self.captures):
            self.captures = [pending, *(held for held in self.captures if held.id != pending.id)]
        return pending

    def remove(self, capture_id: str) -> None:
        if not self.is_read_only:
            with suppress(FileNotFoundError):
                os.unlink(self.path(capture_id))
        self.captures = [pending for pending in self.captures if pending.id != capture_id]

    def _load(self, capture_id: str) -> None:
        try:
            raw = read_if_present(self.path(capture_id)) or b""
            if msgspec.json.decode(raw, type=_Versioned).version > VERSION:
                fault = "is a later release's; upgrade lorepipe"
            else:
                pending = msgspec.json.decode(raw, type=Pending)
                pending.id = capture_id
                self.captures.append(pending)
                return
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            fault = f"cannot be read; fix it, or run: commitlore pending drop {capture_id}"
        self.gaps[capture_id] = Gap("unreadable-capture", f"{self.path(capture_id)} {fault}")


class _Versioned(msgspec.Struct):
    version: int


def diff_of(repo: Repository, commit: str | None) -> str:
    """Return the patch of a commit, or else of what is staged."""
    return decode(read_commit_patch(repo, commit) if commit else read_staged_patch(repo))


def is_part_of(given: str, diff: str) -> bool:
    """Whether `diff` adds and removes every line that `given` does, however they were printed."""
    return set(_changed_lines(given)) <= set(_changed_lines(diff))


@contextmanager
def open_store(git_dir: str, *, to_read: bool = False) -> Iterator[PendingStore]:
    """Open the store under its lock, which is not re-entrant.

    With `to_read`, a store that is absent or cannot be written is opened without touching it.
    """
    folder = State.PENDING.under(git_dir)
    if to_read and not os.access(folder, os.W_OK):
        yield PendingStore(git_dir, is_read_only=True)
        return
    os.makedirs(folder, mode=0o700, exist_ok=True)
    lock = os.path.join(folder, "lock")
    with suppress(FileExistsError):
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL, PRIVATE))
    with locked(lock, timeout=_LOCK_SECONDS):
        store = PendingStore(git_dir)
        yield store
        if not any(map(_needs_hooks, store.captures)):
            with suppress(FileNotFoundError):
                os.unlink(store.marker)


def find(captures: list[Pending], name: str) -> Pending:
    """Find a capture by its id, the start of its id, or the id of one of its records."""
    name = name.strip().lower()
    found = [each for each in captures if name and each.id.startswith(name)]
    holders = [each for each in captures if name in each.record_ids]
    found = found or [each for each in holders if each.phase != "consumed"] or holders
    if len(found) == 1:
        return found[0]
    fault = f"{len(found)} captures match" if found else "no capture here is named"
    raise LorepipeError(f"{fault} {name!r}; commitlore pending lists them")


def announce(pending: Pending) -> str:
    """Return the one line that announces a suggestion."""
    records = "a record waits" if len(pending.drafts) == 1 else "records wait"
    why = f" ({pending.detail})" if pending.detail else ""
    return (
        f"lorepipe: {records} as a suggestion{why}:"
        f" commitlore pending show|accept|drop {pending.short_id}"
    )


def describe_drift(pending: Pending, now: Binding, policy: Policy) -> str | None:
    """Say what has changed since the capture was drafted, if anything has."""
    if now.base != pending.binding.base:
        return "HEAD moved"
    if now.files != pending.binding.files:
        return "the staged change differs"
    if not pending.accepted and policy.identity != pending.policy:
        return "the policy changed"
    return None


def find_landing(repo: Repository, pending: Pending) -> str | None:
    """Find the commit since the capture whose message declares all its records."""
    base = pending.binding.base
    if not pending.drafts or repo.head is None or repo.head == base:
        return None
    patterns = [f"^Record-Id: {ref}[[:space:]]*$" for ref in pending.record_ids]
    return find_by_message(repo, repo.head, filter(None, [base]), patterns)


def reconcile(repo: Repository, store: PendingStore) -> None:
    """Consume what was committed, and turn what can no longer be attached into suggestions.

    This is post-commit's work, but every reader does it, since that hook may never have run.
    """
    for pending in store.captures:
        if pending.is_displaced and not _is_change_waiting(repo, pending):
            pending.is_displaced, pending.detail = False, "HEAD moved"
            store.save(pending)
        if not pending.is_staged:
            continue
        has_moved = pending.origin != "endorsement" and pending.binding.base != repo.head
        if pending.phase == "applied" and (commit := find_landing(repo, pending)):
            pending.commit = commit
            store.save(pending.advance("commit", "attached to the commit's message"))
        elif has_moved and (pending.origin != "record" or find_target(repo, pending)):
            pending.advance("suggest", pending.detail or _explain_miss(pending))
            # An observed draft needs no help, since the spool gives it again.
            if pending.origin != "observation" and _is_change_waiting(repo, pending):
                pending.is_displaced, pending.detail = True, "until its change is committed"
            store.save(pending)
        elif pending.has_expired:
            store.save(pending.advance("suggest", "it expired"))


def remove_expired(store: PendingStore) -> list[Pending]:
    """Delete and return the expired captures, except staged ones, and delete old debris."""
    over = [each for each in store.captures if each.has_expired and not each.is_staged]
    for pending in over:
        store.remove(pending.id)
    for entry in () if store.is_read_only else os.scandir(store.folder):
        stem, suffix = os.path.splitext(entry.name)
        is_debris = suffix == ".partial" or (suffix == ".json" and stem in store.gaps)
        with suppress(OSError):
            if is_debris and time.time() - entry.stat().st_mtime > _DEBRIS_SECONDS[suffix]:
                os.unlink(entry.path)
                store.gaps.pop(stem, None)
    return over


def find_target(repo: Repository, pending: Pending) -> str | None:
    """Find the commit that made a capture's change, if there is one yet."""
    if pending.commit:
        return follow_rewrite(repo, pending.commit)
    if pending.origin == "endorsement" or pending.is_displaced:
        return None
    same, next_commit = find_commits(repo, pending.binding)
    return same or next_commit


def resolve_target(repo: Repository, store: PendingStore, pending: Pending) -> None:
    """Set a suggestion's commit, and consume it if that commit's message says the same already."""
    pending.commit = find_target(repo, pending)
    if pending.commit:
        blocks = _read_blocks(repo, pending.commit)
        if is_said(pending, (trailer for block in blocks for trailer in block.trailers)):
            store.save(pending.advance("commit", "the commit's message says the same"))


def is_said(pending: Pending, trailers: Iterable[Trailer]) -> bool:
    """Whether these trailers hold every statement of a capture."""
    drafted = (trailer for draft in pending.drafts for trailer in draft.trailers)
    return {t for t in drafted if t.key not in ("Record-Id", "Provenance")} <= set(trailers)


def has_record(repo: Repository, commit: str) -> bool:
    """Whether a commit has a record in its message or note, or one waits for it as a suggestion.

    The distiller's suggestions do not count, since the agent knows its reasons better.
    """
    from lorepipe.history.read import read_notes

    if _read_blocks(repo, commit) or (read_notes(repo, [commit]) or {}).get(commit):
        return True
    waiting = PendingStore(repo.git_dir, is_read_only=True).captures
    return any(p.commit == commit and p.drafts and p.origin != "observation" for p in waiting)


def _changed_lines(diff: str) -> Iterable[str]:
    lines = (line.rstrip() for line in diff.split("\n") if line.startswith(("+", "-")))
    return (line for line in lines if line[1:] and not line.startswith(("+++ ", "--- ")))


def _needs_hooks(pending: Pending) -> bool:
    is_unannounced = pending.phase == "suggested" and not pending.announced
    return pending.is_staged or pending.is_displaced or is_unannounced


def _explain_miss(pending: Pending) -> str:
    return "the commit's message lacks it" if pending.phase == "applied" else "HEAD moved"


def _is_change_waiting(repo: Repository, pending: Pending) -> bool:
    """Whether a capture's change is still uncommitted, in a stash or in the work tree."""
    same, next_commit = find_commits(repo, pending.binding)
    if same or not pending.binding.files:
        return False
    if is_stashed(repo, pending.binding):
        return True
    return not next_commit and pending.binding.files.keys() <= set(list_uncommitted(repo))


def _read_blocks(repo: Repository, commit: str) -> list[Block]:
    return read_message(decode_document(read_commits(repo, [commit])[0].message))
