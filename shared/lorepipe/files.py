"""Writing files so that a kill or a full disk leaves the old content or the new, never half.

A lock between processes that works wherever SQLite does, and dies with its holder.

The file by which a hook knows, at the cost of one `stat`, that a capture wants its attention.
"""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from io import BufferedRandom
from zlib import adler32, crc32

from lorepipe.errors import LorepipeError

PRIVATE = 0o600


def digest(text: str) -> str:
    """A file name for anyone's text. Importing hashlib would cost more than a hook's work does."""
    raw = text.encode(errors="replace")
    return f"{crc32(raw):08x}{adler32(raw):08x}"


def is_project_file(path: str, root: str) -> bool:
    """Whether `path` leads to a place in the work tree. A clone's links are anyone's choice."""
    inside = os.path.join(os.path.realpath(root), "")
    target = os.path.realpath(path)
    return target.startswith(inside) and ".git" not in target[len(inside) :].lower().split(os.sep)


def read_if_present(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def scratch_file() -> BufferedRandom:
    """For a child's few lines. In memory where that can be, so that a full disk stops no read."""
    if hasattr(os, "memfd_create"):
        with suppress(OSError):
            return open(os.memfd_create("lorepipe"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def write_whole(
    path: str,
    content: bytes,
    *,
    mode: int | None = None,
    durable: bool = True,
    follow_link: bool = True,
) -> None:
    """Replace the file, or what it links to. Without `mode`, it keeps the one that it has."""
    path = os.path.realpath(path) if follow_link else os.path.abspath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    _sweep_partials(path)
    if mode is None:
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(os.stat(path).st_mode)
    partial = f"{path}.{os.getpid()}-{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            if mode is not None:
                os.chmod(partial, mode)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError):
            error.filename, error.filename2 = path, None
        raise


def _sweep_partials(path: str) -> None:
    """Delete what killed writers of this file left, which could otherwise be committed."""
    folder, name = os.path.split(path)
    with suppress(OSError):
        for other in os.listdir(folder):
            if other.endswith(".partial") and other.startswith(f"{name}."):
                writer, _, nonce = other[len(name) + 1 : -len(".partial")].partition("-")
                if writer.isdecimal() and len(nonce) == 8 and _is_dead(int(writer)):
                    os.unlink(os.path.join(folder, other))


def _is_dead(process: int) -> bool:
    if os.name == "posix":  # On Windows, any signal ends the process.
        try:
            os.kill(process, 0)
        except (OSError, OverflowError) as error:
            return isinstance(error, ProcessLookupError)
    return False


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


FOLDER = "lorepipe/pending"
MARKER = f"{FOLDER}/armed"


def is_armed(git_dir: str) -> bool:
    return os.path.exists(os.path.join(git_dir, MARKER))
