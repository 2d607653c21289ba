"""A lock between processes that works wherever SQLite does, and dies with its holder."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from lorepipe.errors import LorepipeError


class LockBusyError(LorepipeError):
    """Another process held the lock for longer than we would wait."""


@contextmanager
def locked(path: str, *, timeout: float) -> Iterator[None]:
    with closing(_connect(path, timeout)) as connection:
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise LockBusyError(f"another process holds {path}; try again") from None
        yield


def _connect(path: str, timeout: float) -> sqlite3.Connection:
    try:
        return sqlite3.connect(path, timeout=timeout, isolation_level=None)
    except sqlite3.OperationalError:
        # SQLite names neither the file nor the cause. The system does both.
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
        raise
