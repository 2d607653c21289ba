"""A database beside the index. It may be deleted, damaged or read-only, and answers still come."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from lorepipe.history.memory import Memory
from lorepipe.history.store import Store

Answer = TypeVar("Answer")

_FAULTS = (sqlite3.Error, OSError)


def cache_folder(memory: Memory) -> str | None:
    """None where the index itself is private, as with `--no-index`."""
    return memory.index.folder if memory.index.store.path else None


def with_cache(path: str | None, work: Callable[[Store], Answer]) -> Answer:
    """Run `work` on the file, on a new one if that is damaged, or else on a private database."""
    if path:
        for _ in range(2):
            try:
                with closing(Store(path)) as store:
                    return work(store)
            except _FAULTS as fault:
                if not _is_damage(fault):
                    break
                _discard(path)
    with closing(Store()) as store:
        return work(store)


def _is_damage(fault: Exception) -> bool:
    if isinstance(fault, sqlite3.OperationalError):
        # Locks, permissions and full disks have codes of their own. A missing table has none.
        return getattr(fault, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return isinstance(fault, sqlite3.DatabaseError)


def _discard(path: str) -> None:
    for suffix in ("-journal", ""):
        with suppress(OSError):
            os.remove(path + suffix)
