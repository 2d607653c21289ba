"""Remember what each conversation, and each of its subagents, has been sent.

This only saves tokens: where the ledger cannot be read or written, the agent gets a record again.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import Struct

from lorepipe.files import (
    LockBusyError,
    State,
    digest,
    find_work_tree,
    locked,
    read_if_present,
    write_whole,
)
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.hosts.events import Event

_VERSION = 1
_SUFFIX = ".json"
_PATIENCE = 3.0
_KEPT_SECONDS = 14 * 24 * 3600
_FAULTS = (OSError, sqlite3.Error, LockBusyError)

_Page = TypeVar("_Page", bound="_Versioned")

_MOST_NEIGHBOURS = 64


class _Versioned(Struct):
    version: int = _VERSION


class Ledger(_Versioned):
    """The receipts of what one conversation has been sent since its last compaction."""

    receipts: set[str] = set()


class Handovers(_Versioned):
    """When a conversation was given the journal's handoff. A compaction does not erase this."""

    start_cause: str = ""
    started_at: float = 0
    is_owed: bool = False
    repeated_at: float = 0


def open_ledger(repo: Repository, event: Event) -> AbstractContextManager[Ledger]:
    """Lock and load a conversation's ledger, which is saved on leaving."""
    return _open_page(repo, event, _prefix(event), Ledger)


def open_handovers(repo: Repository, event: Event) -> AbstractContextManager[Handovers]:
    """Lock and load a conversation's handovers. The ledger cannot be open at the same time."""
    return _open_page(repo, event, f"handovers-{_prefix(event)}", Handovers)


def forget(repo: Repository, event: Event) -> None:
    """Empty a conversation's ledger, with its subagents': a host may not say whose is compacted."""
    folder = _folder(repo)
    prefix = _prefix(event) + (digest(event.subagent) if event.subagent else "")
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(folder):
            if name.startswith(prefix):
                with suppress(FileNotFoundError):
                    os.remove(os.path.join(folder, name))


def ledger_repository(cwd: str, repo: Repository) -> Repository:
    """Choose the agent's own repository if it has one: a compaction names that, and no file."""
    tree = find_work_tree(os.path.realpath(cwd))
    return repo if not tree or tree.root == repo.root else _open(tree.root) or repo


def find_ledger_repositories(cwd: str) -> Iterator[Repository]:
    """Yield those that may hold a ledger of an agent in `cwd`: around it, or else below it."""
    trees = []
    folder = os.path.realpath(cwd)
    while (tree := find_work_tree(folder)) and tree.root not in trees:
        trees.append(tree.root)
        folder = os.path.dirname(tree.root)
    return filter(None, map(_open, trees or islice(_trees_below(cwd), _MOST_NEIGHBOURS)))


@contextmanager
def _open_page(repo: Repository, event: Event, prefix: str, kind: type[_Page]) -> Iterator[_Page]:
    """Load a page under the lock, and save it at the end if it has changed."""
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


def _folder(repo: Repository) -> str:
    # In the common directory, since a conversation may move between worktrees.
    return State.SENT.under(repo.common_dir)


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


def _trees_below(folder: str) -> Iterator[str]:
    from glob import iglob

    for pattern in ("*/.git", "*/*/.git"):
        for found in iglob(pattern, root_dir=folder):
            yield os.path.join(folder, os.path.dirname(found))


def _open(tree: str) -> Repository | None:
    with suppress(NoRepositoryError):
        return Repository(tree, inherit_location=False)
    return None
