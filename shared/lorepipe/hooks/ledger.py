"""Remember between a host's events what each conversation has been sent, and what it has done.

None of this is precious: where it cannot be read or written, the agent gets a record again, and is
neither invited nor held. No text of a conversation is kept here.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import Protocol, TypeVar

import msgspec
from msgspec import Struct

from lorepipe.files import (
    LockBusyError,
    State,
    WorkTree,
    digest,
    find_work_tree,
    locked,
    read_if_present,
    write_whole,
)
from lorepipe.hosts.events import HOSTS, Event

_VERSION = 1
_SUFFIX = ".json"
_PATIENCE = 3.0
_KEPT_SECONDS = 14 * 24 * 3600
_FAULTS = (OSError, sqlite3.Error, LockBusyError)
_MOST_NEIGHBOURS = 64
_DOCTOR = "cl-doctor-"

_Page = TypeVar("_Page", bound="_Versioned")


class Clone(Protocol):
    """A repository or a work tree. A conversation may move between the work trees of a clone."""

    @property
    def common_dir(self) -> str: ...


class _Versioned(Struct):
    version: int = _VERSION


class Ledger(_Versioned):
    """The receipts of what a conversation or subagent has been sent since its last compaction."""

    receipts: set[str] = set()


class Handovers(_Versioned):
    """When a conversation was given the journal's handoff. A compaction does not erase this."""

    start_cause: str = ""
    started_at: float = 0
    is_owed: bool = False
    searched: int = 0
    """How many bytes of the transcript have been searched for a compaction."""


class Activity(_Versioned):
    """What a conversation and its subagents have edited and committed."""

    edited: set[str] = set()
    """The digests of the real paths of its uncommitted edits."""
    heads: dict[str, str | None] = {}
    """By work tree: where HEAD was before a command that commits, or after the last one."""
    warnings: list[str] = []
    """About the message of a commit under way, for a host that takes context only afterwards."""
    invited: tuple[str, str] | None = None
    """The work tree and commit of the last invitation."""
    passed: int = 0
    """How many invitations in a row went unanswered before that one."""


def open_ledger(clone: Clone, event: Event) -> AbstractContextManager[Ledger]:
    """Lock and load a ledger, which is saved on leaving. Only one page can be open at a time."""
    return _open_page(_home(clone, event), event, _name(event), Ledger)


def open_handovers(clone: Clone, event: Event) -> AbstractContextManager[Handovers]:
    """Lock and load a conversation's handovers."""
    return _open_page(_home(clone, event), event, f"handovers-{_name(event)}", Handovers)


def open_activity(clone: Clone, event: Event) -> AbstractContextManager[Activity]:
    """Lock and load a conversation's activity."""
    return _open_page(_home(clone, event), event, f"activity-{_prefix(event)}", Activity)


def is_first_time(clone: Clone, event: Event, occasion: str) -> bool:
    """Note an occasion, and say whether it is new. If it cannot be noted, it is not."""
    folder = _folder(_home(clone, event))
    with suppress(OSError):
        if event.conversation:
            os.makedirs(folder, exist_ok=True)
            open(os.path.join(folder, f"once-{_name(event)}-{digest(occasion)}"), "x").close()
            return True
    return False


def forget(clone: Clone, event: Event) -> None:
    """Empty a conversation's ledger, with its subagents': a host may not say whose is compacted."""
    folder = _folder(clone)
    prefix = _name(event) if event.subagent else _prefix(event)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(folder):
            if name.startswith(prefix):
                with suppress(FileNotFoundError):
                    os.remove(os.path.join(folder, name))


def note_event(event: Event) -> None:
    """Note that the host called, where its transcript is, and which files the agent changes."""
    if (event.conversation or "").startswith(_DOCTOR):
        return
    changed: dict[WorkTree, set[str]] = {}
    for path in map(os.path.realpath, event.changed_paths):
        if tree := find_work_tree(os.path.dirname(path)):
            changed.setdefault(tree, set()).add(digest(path))
    for tree, paths in changed.items():
        with open_activity(tree, event) as activity:
            activity.edited |= paths
    for tree in filter(None, {find_work_tree(os.path.realpath(event.cwd)), *changed}):
        with suppress(OSError):
            _stamp(tree, event)
    if event.kind == "prompt" and event.words and not event.subagent:
        for tree in find_ledger_trees(event.cwd):
            with open_activity(tree, event) as activity:
                activity.invited, activity.passed = None, 0


def last_fired(common_dir: str, host: str) -> float | None:
    """Return when a host last ran a hook in this clone, or None if it never did."""
    with suppress(OSError):
        return os.stat(os.path.join(State.FIRED.under(common_dir), host)).st_mtime
    return None


def find_ledger_trees(cwd: str) -> list[WorkTree]:
    """List those that may hold a ledger of an agent in `cwd`: around it, or else below it."""
    trees = []
    folder = os.path.realpath(cwd)
    while (tree := find_work_tree(folder)) and tree not in trees:
        trees.append(tree)
        folder = os.path.dirname(tree.root)
    return trees or list(filter(None, islice(_trees_below(folder), _MOST_NEIGHBOURS)))


def _stamp(tree: WorkTree, event: Event) -> None:
    os.makedirs(folder := State.FIRED.under(tree.common_dir), exist_ok=True)
    open(os.path.join(folder, event.host), "w").close()
    for path in HOSTS[event.host].list_transcripts(event):
        from lorepipe.transcripts.recent import remember_transcript

        remember_transcript(tree.common_dir, path)


def _home(clone: Clone, event: Event) -> Clone:
    """Prefer the agent's own clone: a compaction or a prompt names that, and no file."""
    return find_work_tree(os.path.realpath(event.cwd)) or clone


@contextmanager
def _open_page(clone: Clone, event: Event, name: str, kind: type[_Page]) -> Iterator[_Page]:
    """Load a page under the lock, and save it at the end if it has changed."""
    if not event.conversation:
        yield kind()
        return
    folder = _folder(clone)
    path = os.path.join(folder, name + _SUFFIX)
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


def _folder(clone: Clone) -> str:
    return State.SENT.under(clone.common_dir)


def _prefix(event: Event) -> str:
    return f"{digest(event.conversation or '')}-"


def _name(event: Event) -> str:
    return _prefix(event) + digest(event.subagent or "")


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


def _trees_below(folder: str) -> Iterator[WorkTree | None]:
    from glob import iglob

    for pattern in ("*/.git", "*/*/.git"):
        for found in iglob(pattern, root_dir=folder):
            yield find_work_tree(os.path.join(folder, os.path.dirname(found)))
