"""What each conversation, and each of its subagents, has been told.

It is only a saving: where it cannot be read or written, the agent is told again.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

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


class Ledger(Struct):
    version: int = _VERSION
    receipts: set[str] = set()


@contextmanager
def open_ledger(repo: Repository, event: Event) -> Iterator[Ledger]:
    """Held under a lock, and saved at the end if it has grown."""
    if not event.conversation:
        yield Ledger()
        return
    folder = _folder(repo)
    path = os.path.join(folder, _prefix(event) + digest(event.subagent or "") + _SUFFIX)
    with ExitStack() as stack:
        with suppress(*_FAULTS):
            os.makedirs(folder, exist_ok=True)
            stack.enter_context(locked(os.path.join(folder, "lock"), timeout=_PATIENCE))
        ledger = _load(path)
        known = len(ledger.receipts)
        yield ledger
        if len(ledger.receipts) > known:
            with suppress(OSError):
                write_whole(path, msgspec.json.encode(ledger), durable=False)
                if not known:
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


def _load(path: str) -> Ledger:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        ledger = msgspec.json.decode(read_if_present(path) or b"{}", type=Ledger)
        if ledger.version == _VERSION:
            return ledger
    return Ledger()


def _prune(folder: str) -> None:
    oldest = time.time() - _KEPT_SECONDS
    for entry in list(os.scandir(folder)):
        if entry.name != "lock" and entry.stat().st_mtime < oldest:
            os.remove(entry.path)
