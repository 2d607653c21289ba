"""What each conversation, and each of its subagents, has been told.

It is only a saving: where it cannot be read or written, the agent is told again.

The repositories that an event concerns.
"""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import Struct

from lorepipe.files import LockBusyError, digest, locked, read_if_present, write_whole
from lorepipe.git.repository import NoRepositoryError, Repository
from lorepipe.history.query import locate, work_tree
from lorepipe.hosts.events import Event, Touch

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


_MOST_NEIGHBOURS = 64


class Place(Struct):
    """One repository's share of a tool call."""

    repo: Repository
    paths: list[str]
    touches: list[Touch]


def places_of(touches: Iterable[Touch]) -> Iterator[Place]:
    """Folders, and files that are in no repository, are passed over."""
    by_tree = defaultdict(list)
    for touch in touches:
        if not os.path.isdir(touch.path) and (tree := _tree_of(touch.path)):
            by_tree[tree].append(touch)
    for tree, own in by_tree.items():
        moved = (touch.moved_from for touch in own if touch.moved_from)
        given = [*(touch.path for touch in own), *(p for p in moved if _tree_of(p) == tree)]
        with suppress(NoRepositoryError):
            repo, paths = locate(given, tree)[0]
            yield Place(repo, list(dict.fromkeys(paths)), own)


def ledger_keeper(cwd: str, repo: Repository) -> Repository:
    """The agent's own repository if it has one: a compaction names that, and no file."""
    tree = work_tree(os.path.realpath(cwd))
    return repo if tree in (None, repo.root) else _open(tree) or repo


def ledger_keepers(cwd: str) -> Iterator[Repository]:
    """Those that may hold a ledger of an agent in `cwd`: the ones around it, or else below it."""
    trees = []
    folder = os.path.realpath(cwd)
    while (tree := work_tree(folder)) and tree not in trees:
        trees.append(tree)
        folder = os.path.dirname(tree)
    return filter(None, map(_open, trees or islice(_trees_below(cwd), _MOST_NEIGHBOURS)))


def _trees_below(folder: str) -> Iterator[str]:
    from glob import iglob

    for pattern in ("*/.git", "*/*/.git"):
        for found in iglob(pattern, root_dir=folder):
            yield os.path.join(folder, os.path.dirname(found))


def _tree_of(path: str) -> str | None:
    holder = os.path.realpath(os.path.dirname(path))
    return work_tree(os.path.realpath(path)) or work_tree(holder)


def _open(tree: str) -> Repository | None:
    with suppress(NoRepositoryError):
        return Repository(tree, inherit_location=False)
    return None
