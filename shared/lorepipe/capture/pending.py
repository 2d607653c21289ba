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
from msgspec import Struct

from lorepipe.capture.policy import Policy
from lorepipe.errors import LorepipeError
from lorepipe.files import PRIVATE, State, locked, read_if_present, write_whole
from lorepipe.git.changes import TreeChange, list_committed, list_staged
from lorepipe.git.commits import read_authorship
from lorepipe.git.patch import read_commit_patch, read_staged_patch
from lorepipe.git.repository import Repository
from lorepipe.git.revisions import find_by_message, find_unreached, list_branch_tips, list_parents
from lorepipe.protocol.records import Block
from lorepipe.protocol.values import DAY, format_instant
from lorepipe.text import decode
from lorepipe.wire import Capture, Draft, Gap

Files = dict[str, str]
"""Each changed path, with the mode and blob that it ends up with. No diff setting affects it."""


VERSION = 1
SHORT_ID = 8

Phase = Literal["prepared", "empty", "verified", "staged", "applied", "suggested", "consumed"]
Origin = Literal["capture", "observation", "endorsement", "commitlore"]

Step = Literal["pass", "fail", "stage", "suggest", "apply", "commit", "accept", "note"]

_UNVERIFIED: tuple[Phase, ...] = ("prepared", "empty")
_STAGED: tuple[Phase, ...] = ("staged", "applied")
_UNWRITTEN: tuple[Phase, ...] = ("verified", "suggested", *_STAGED)
TRANSITIONS: dict[Step, tuple[tuple[Phase, ...], Phase]] = {
    "pass": (_UNVERIFIED, "verified"),  # A draft passed the verifier.
    "fail": (_UNVERIFIED, "empty"),  # None did, and the caller may try again.
    "stage": (("verified",), "staged"),  # It waits for the next commit.
    "suggest": (("verified", *_STAGED), "suggested"),  # It waits for a person.
    "apply": (_STAGED, "applied"),  # It is in a message, whose commit may yet be refused.
    "commit": (("applied",), "consumed"),  # A commit's message holds it.
    "accept": (_UNWRITTEN, "staged"),  # A person wants it on the next commit.
    "note": (_UNWRITTEN, "consumed"),  # A note holds it.
}
"""For each step in a capture's life: the phases that allow it, and the phase that it leads to."""

_LIFETIMES: dict[Phase, int] = {"staged": 5 * 60, "suggested": 30 * DAY}
_LOCK_SECONDS = 10


_DEBRIS_SECONDS = {".partial": DAY, ".json": 30 * DAY}


_COMMITS_EXAMINED = 50


class Binding(Struct):
    """HEAD, and what is staged on top of it."""

    base: str | None
    files: Files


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
        self.phase, self.detail, self.awaits = phase, detail, None
        return self.restart_clock()

    def restart_clock(self) -> "Pending":
        # An endorsement is bound to no change, so it can wait as long as a suggestion does.
        waits = self.is_staged and self.origin == "endorsement"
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

    def __init__(self, git_dir: str) -> None:
        self.folder = State.PENDING.under(git_dir)
        self.marker = State.ARMED.under(git_dir)
        self.captures: list[Pending] = []
        self.gaps: dict[str, Gap] = {}
        """A gap for each file that could not be read, by its id."""
        for name in sorted(os.listdir(self.folder)):
            if name.endswith(".json"):
                self._load(name.removesuffix(".json"))
        self.captures.sort(key=lambda pending: pending.changed_ns, reverse=True)

    def path(self, capture_id: str) -> str:
        return os.path.join(self.folder, f"{capture_id}.json")

    def save(self, pending: Pending) -> Pending:
        # The marker comes first: after a kill, hooks may run for nothing but never miss a capture.
        if _needs_hooks(pending) and not os.path.exists(self.marker):
            write_whole(self.marker, b"", mode=PRIVATE, durable=False)
        write_whole(self.path(pending.id), msgspec.json.encode(pending) + b"\n", mode=PRIVATE)
        if all(held is not pending for held in self.captures):
            self.captures = [pending, *(held for held in self.captures if held.id != pending.id)]
        return pending

    def remove(self, capture_id: str) -> None:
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


def staged_binding(repo: Repository) -> Binding:
    """Return HEAD and the staged files. In a hook, they are what the commit will hold."""
    return Binding(repo.head, map_files(list_staged(repo)))


def diff_of(repo: Repository, commit: str | None) -> str:
    """Return the patch of a commit, or else of what is staged."""
    return decode(read_commit_patch(repo, commit) if commit else read_staged_patch(repo))


def is_part_of(given: str, diff: str) -> bool:
    """Whether `diff` adds and removes every line that `given` does, however they were printed."""
    return set(_changed_lines(given)) <= set(_changed_lines(diff))


@contextmanager
def open_store(git_dir: str) -> Iterator[PendingStore]:
    """Open the store under its lock, which is not re-entrant."""
    folder = State.PENDING.under(git_dir)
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
        if not pending.is_staged:
            continue
        if pending.phase == "applied" and (commit := find_landing(repo, pending)):
            pending.commit = commit
            store.save(pending.advance("commit", "attached to the commit's message"))
        elif pending.origin != "endorsement" and pending.binding.base != repo.head:
            store.save(pending.advance("suggest", pending.detail or _explain_miss(pending)))
        elif pending.has_expired:
            store.save(pending.advance("suggest", "it expired"))


def remove_expired(store: PendingStore) -> list[Pending]:
    """Delete and return the expired captures, except staged ones, and delete old debris."""
    over = [each for each in store.captures if each.has_expired and not each.is_staged]
    for pending in over:
        store.remove(pending.id)
    for entry in os.scandir(store.folder):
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
        return _follow_rewrite(repo, pending.commit)
    if pending.origin == "endorsement" or repo.head is None:
        return None
    base, files = list(filter(None, [pending.binding.base])), pending.binding.files
    since = [each for each in list_parents(repo, [repo.head], base).items() if len(each[1]) < 2]
    next_commit = None
    for sha, parents in since[:_COMMITS_EXAMINED]:
        changed = map_files(list_committed(repo, sha))
        if files and files.items() <= changed.items():
            return sha
        # The files may have been edited once more on their way in, as by a formatter.
        if parents == base and files.keys() <= changed.keys():
            next_commit = next_commit or sha
    return next_commit


def map_files(changes: Iterable[TreeChange]) -> Files:
    return {change.path: f"{change.mode} {change.after}" for change in changes}


def _changed_lines(diff: str) -> Iterable[str]:
    lines = (line.rstrip() for line in diff.split("\n") if line.startswith(("+", "-")))
    return (line for line in lines if line[1:] and not line.startswith(("+++ ", "--- ")))


def _needs_hooks(pending: Pending) -> bool:
    return pending.is_staged or (pending.phase == "suggested" and not pending.announced)


def _explain_miss(pending: Pending) -> str:
    return "the commit's message lacks it" if pending.phase == "applied" else "HEAD moved"


def _follow_rewrite(repo: Repository, commit: str) -> str | None:
    """Return the commit, or its copy after an amend or a rebase, which keep author and date."""
    if repo.find_commit(commit) is None:
        return None
    if not find_unreached(repo, [commit], list_branch_tips(repo)):
        return commit
    original = read_authorship(repo, commit, limit=1)[commit]
    later = read_authorship(repo, "HEAD", [commit])
    copies = [sha for sha, each in later.items() if each[:2] == original[:2]]
    copies = [sha for sha in copies if later[sha] == original] or copies
    return copies[0] if len(copies) == 1 else None
