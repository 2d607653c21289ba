"""What each conversation, and each of its subagents, has been told.

It is only a saving: where it cannot be read or written, the agent is told again.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from lorepipe.git.repository import Repository
from lorepipe.hosts.events import Event
from lorepipe.locking import LockBusyError, locked
from lorepipe.storage import digest, read_if_present, write_whole

_VERSION = 1
_SUFFIX = ".json"
_PATIENCE = 3.0
_KEPT_SECONDS = 14 * 24 * 3600
_FAULTS = (OSError, sqlite3.Error, LockBusyError)


class _Kept(Struct):
    version: int = _VERSION


class Ledger(_Kept):
    receipts: set[str] = set()


class Handovers(_Kept):
    """When a conversation was given the journal's handoff. A compaction does not erase this."""

    start_cause: str = ""
    started_at: float = 0
    is_owed: bool = False
    repeated_at: float = 0


_Page = TypeVar("_Page", bound=_Kept)


def open_ledger(repo: Repository, event: Event) -> AbstractContextManager[Ledger]:
    return _held(repo, event, _prefix(event), Ledger)


def open_handovers(repo: Repository, event: Event) -> AbstractContextManager[Handovers]:
    """It shares the ledger's lock, so the two cannot be open at once."""
    return _held(repo, event, f"handovers-{_prefix(event)}", Handovers)


@contextmanager
def _held(repo: Repository, event: Event, prefix: str, kind: type[_Page]) -> Iterator[_Page]:
    """Held under a lock, and saved at the end if it has changed."""
    if not event.conversation:
        yield kind()
        return
    folder = _folder(repo)
    path = os.path.join(folder, prefix + digest(event.subagent or "") + _SUFFIX)
    with ExitStack() as stack:
        with suppress(*_FAULTS):
            os.makedirs(folder, exist_ok=True)
            stack.enter_context(locked(os.path.join(folder, "lock"), timeout=_PATIENCE))
        page = _load(path, kind)
        is_new, before = page == kind(), msgspec.json.encode(page)
        yield page
        if (after := msgspec.json.encode(page)) != before:
            with suppress(OSError):
                write_whole(path, after, durable=False)
                if is_new:
                    _prune(folder)


def forget(repo: Repository, event: Event) -> None:
    """Without a subagent, all of them go too: a host may not say whose context was compacted."""
    folder = _folder(repo)
    prefix = _prefix(event) + (digest(event.subagent) if event.subagent else "")
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(folder):
            if name.startswith(prefix):
                with suppress(FileNotFoundError):
                    os.remove(os.path.join(folder, name))


def _folder(repo: Repository) -> str:
    # In the common directory, since a conversation may move between worktrees.
    return os.path.join(repo.common_dir, "lorepipe", "sent")


def _prefix(event: Event) -> str:
    return f"{digest(event.conversation or '')}-"


def _load(path: str, kind: type[_Page]) -> _Page:
    with suppress(OSError, ValueError, msgspec.DecodeError, RecursionError):
        page = msgspec.json.decode(read_if_present(path) or b"{}", type=kind)
        if page.version == _VERSION:
            return page
    return kind()


def _prune(folder: str) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for entry in list(os.scandir(folder)):
        if entry.name != "lock" and entry.stat().st_mtime < oldest:
            os.remove(entry.path)
