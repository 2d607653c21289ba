"""Captures on their way into git: a private file each, in the work tree's own git directory."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec

from lorepipe.capture.binding import Binding
from lorepipe.capture.pending.marker import FOLDER, MARKER
from lorepipe.errors import LorepipeError
from lorepipe.locking import locked
from lorepipe.protocol.block import Block
from lorepipe.protocol.times import DAY, format_instant
from lorepipe.storage import PRIVATE, read_if_present, write_whole
from lorepipe.wire import Capture, Draft, Gap

VERSION = 1
SHORT_ID = 8

Phase = Literal["prepared", "empty", "verified", "staged", "applied", "suggested", "consumed"]
Origin = Literal["capture", "observation", "endorsement", "commitlore"]

_LIFETIMES: dict[Phase, int] = {"staged": 5 * 60, "suggested": 30 * DAY}
_PATIENCE = 10


class Pending(msgspec.Struct, kw_only=True):
    """`binding` is the change that it was drafted for, and `commit` the commit that made it."""

    version: int = VERSION
    id: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    phase: Phase = "prepared"
    origin: Origin = "capture"
    created_at: str = msgspec.field(default_factory=lambda: format_instant(time.time()))
    expires_at: str = ""
    changed_ns: int = 0
    """When it entered its phase, finely enough to order two captures of one second."""
    binding: Binding
    commit: str | None = None
    policy: str = ""
    """The identity of the policy that it was prepared under."""
    transcript_path: str | None = None
    transcript_hash: str | None = None
    unattended: bool = False
    accepted: bool = False
    """A person asked for it, so the policy has no say."""
    announced: bool = False
    awaits: str | None = None
    """The message file that it joins once the editor has closed."""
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
        """An applied capture's commit may have been refused, so it is still to be attached."""
        return self.phase in ("staged", "applied")

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= format_instant(time.time())

    def enter(self, phase: Phase, detail: str = "") -> "Pending":
        # An endorsement is bound to no change, so it can wait as long as a suggestion does.
        waits = phase in ("staged", "applied") and self.origin == "endorsement"
        lifetime = _LIFETIMES.get("suggested" if waits else phase, DAY)
        self.phase, self.detail, self.awaits = phase, detail, None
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


class Store:
    """Every capture of one work tree, newest first. Open it with `open_store`."""

    def __init__(self, git_dir: str) -> None:
        self.folder = pending_folder(git_dir)
        self.marker = os.path.join(git_dir, MARKER)
        self.captures: list[Pending] = []
        self.gaps: dict[str, Gap] = {}
        """By the id of each file that could not be read."""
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
            fault = f"cannot be read; mend it, or run: commitlore pending drop {capture_id}"
        self.gaps[capture_id] = Gap("unreadable-capture", f"{self.path(capture_id)} {fault}")


class _Versioned(msgspec.Struct):
    version: int


@contextmanager
def open_store(git_dir: str) -> Iterator[Store]:
    """Hold the lock, so that no two processes settle one capture. It is not re-entrant."""
    folder = pending_folder(git_dir)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    lock = os.path.join(folder, "lock")
    with suppress(FileExistsError):
        os.close(os.open(lock, os.O_CREAT | os.O_EXCL, PRIVATE))
    with locked(lock, timeout=_PATIENCE):
        store = Store(git_dir)
        yield store
        if not any(map(_needs_hooks, store.captures)):
            with suppress(FileNotFoundError):
                os.unlink(store.marker)


def pending_folder(git_dir: str) -> str:
    return os.path.join(git_dir, FOLDER)


def find(captures: list[Pending], name: str) -> Pending:
    """By its id, the start of it, or the id of one of its records."""
    name = name.strip().lower()
    found = [each for each in captures if name and each.id.startswith(name)]
    holders = [each for each in captures if name in each.record_ids]
    found = found or [each for each in holders if each.phase != "consumed"] or holders
    if len(found) == 1:
        return found[0]
    fault = f"{len(found)} captures match" if found else "no capture here is named"
    raise LorepipeError(f"{fault} {name!r}; commitlore pending lists them")


def announcement(pending: Pending) -> str:
    """The one line that tells of a suggestion."""
    records = "a record waits" if len(pending.drafts) == 1 else "records wait"
    why = f" ({pending.detail})" if pending.detail else ""
    return (
        f"lorepipe: {records} as a suggestion{why}:"
        f" commitlore pending show|accept|drop {pending.short_id}"
    )


def _needs_hooks(pending: Pending) -> bool:
    return pending.is_staged or (pending.phase == "suggested" and not pending.announced)
