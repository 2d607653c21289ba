"""Files and processes: where our state is kept, finding a work tree, atomic writes and locks.

Nothing here runs git, so a hook can decide that it has no work at the cost of a few `stat` calls.
"""

import errno
import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from enum import StrEnum
from io import BufferedRandom
from typing import TYPE_CHECKING, NamedTuple
from zlib import adler32, crc32

from lorepipe.errors import LorepipeError

if TYPE_CHECKING:
    from subprocess import Popen

PRIVATE = 0o600

_REPLACE_ATTEMPTS = 20


class State(StrEnum):
    """Where each kind of stored state lies, relative to a git directory.

    Installed hooks and earlier releases know these names, so none may change. SQLite caches lie
    in `FOLDER` too, under the names that `cache` gives them.
    """

    FOLDER = "lorepipe"
    RECEIPT = "lorepipe/setup.json"

    # Shared by all work trees of a clone, under the common directory.
    BACKFILL = "lorepipe/backfill-v1"
    FIRED = "lorepipe/fired"
    HOOKS = "lorepipe-hooks"
    MINED = "lorepipe/mined"
    NOTES_REFSPEC = "lorepipe/notes-refspec"
    OBSERVING = "lorepipe/observing"
    SENT = "lorepipe/sent"
    SETTLED = "lorepipe-settled"
    SETUP_LOCK = "lorepipe/setup.lock"
    SYNC_LOCK = "lorepipe/sync.lock"
    TRANSCRIPTS = "lorepipe/transcripts"

    # Under each work tree's own git directory.
    ARMED = "lorepipe/pending/armed"
    COMMITLORE_PENDING = "commitlore/pending"
    EDITS = "lorepipe/edits"
    INVITATIONS = "lorepipe/invitations"
    PENDING = "lorepipe/pending"
    PICKED = "lorepipe-picked"
    PROPOSED = "lorepipe-proposed"
    SEEN = "lorepipe/seen"
    SPOOL = "lorepipe/spool"
    SQUASH = "lorepipe/squash"
    STRANDED = "lorepipe/stranded-v1.json"
    UNDONE = "lorepipe-undone"
    WATCHED = "lorepipe/watched"

    # Under the folder of a rebase in progress, which git deletes when the rebase ends.
    AMENDS = "lorepipe-amends"

    def under(self, git_dir: str) -> str:
        """Return the full path of this state in a git directory."""
        return os.path.join(git_dir, *self.split("/"))


class WorkTree(NamedTuple):
    """A work tree's root, its own git directory, and the one that the whole clone shares."""

    root: str
    git_dir: str
    common_dir: str


class LockBusyError(LorepipeError):
    """Another process held the lock for longer than we would wait."""


def find_work_tree(path: str) -> WorkTree | None:
    """Return the work tree that holds a real, absolute path, without running git."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    while not os.path.lexists(git_dir := os.path.join(path, ".git")):
        if path == (path := os.path.dirname(path)) or path in ceilings:
            return None
    git_dir = _read_pointer(git_dir, b"gitdir:") or git_dir
    return WorkTree(path, git_dir, _read_pointer(os.path.join(git_dir, "commondir")) or git_dir)


def list_git_dirs(common_dir: str) -> list[str]:
    """Return the git directory of each of a clone's work trees."""
    linked = os.path.join(common_dir, "worktrees")
    names = sorted(os.listdir(linked)) if os.path.isdir(linked) else []
    return [common_dir, *(os.path.join(linked, name) for name in names)]


def is_armed(git_dir: str) -> bool:
    """Whether a capture is waiting for the next commit."""
    return os.path.exists(State.ARMED.under(git_dir))


def digest(text: str) -> str:
    """Return a short checksum of text, fit for a file name. Importing hashlib is too slow."""
    raw = text.encode(errors="replace")
    return f"{crc32(raw):08x}{adler32(raw):08x}"


def is_project_file(path: str, root: str) -> bool:
    """Whether `path` is inside the work tree and outside `.git`, with links resolved."""
    inside = os.path.join(os.path.realpath(root), "")
    target = os.path.realpath(path)
    return target.startswith(inside) and ".git" not in target[len(inside) :].lower().split(os.sep)


def relative_to(path: str, start: str) -> str:
    """Return `path` relative to `start`, or absolute if it is on another drive of Windows."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)


def read_if_present(path: str) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def scratch_file() -> BufferedRandom:
    """Open a temporary file, in memory where possible so that a full disk stops no read."""
    if hasattr(os, "memfd_create"):
        with suppress(OSError):
            return open(os.memfd_create("lorepipe"), "w+b")
    import tempfile

    try:
        return tempfile.TemporaryFile()
    except FileNotFoundError:  # How tempfile says that it could write to no folder.
        raise OSError(errno.ENOSPC, "no temporary file can be made; the disk may be full") from None


def write_whole(
    path: str,
    content: bytes,
    *,
    mode: int | None = None,
    durable: bool = True,
    follow_link: bool = True,
) -> None:
    """Replace a file atomically: a kill or a full disk leaves the old content or the new.

    Without `mode`, the file keeps the one that it has.
    """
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
        _replace(partial, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError):
            error.filename, error.filename2 = path, None
        raise


@contextmanager
def locked(path: str, *, timeout: float) -> Iterator[None]:
    """Hold a lock between processes. It works wherever SQLite does, and dies with its holder."""
    with closing(_connect(path, timeout)) as connection:
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise LockBusyError(f"another process holds {path}; try again") from None
        yield


def kill_tree(process: "Popen[bytes]") -> None:
    """Kill a process and wait for it. If it leads a session, all that it started dies too."""
    kill_group(process.pid)
    process.kill()
    process.wait()


def kill_group(leader: int) -> None:
    """Kill a process that leads a session, and all that it started."""
    import signal
    import subprocess

    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(leader, signal.SIGKILL)
        else:
            command = ["taskkill", "/F", "/T", "/PID", str(leader)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def _replace(new: str, old: str) -> None:
    """Rename a file over another. Windows refuses for as long as a reader has the old one open."""
    for _ in range(_REPLACE_ATTEMPTS if os.name == "nt" else 0):
        with suppress(PermissionError):
            return os.replace(new, old)
        time.sleep(0.05)
    return os.replace(new, old)


def _connect(path: str, timeout: float) -> sqlite3.Connection:
    try:
        return sqlite3.connect(path, timeout=timeout, isolation_level=None)
    except sqlite3.OperationalError:
        # SQLite names neither the file nor the cause. The system does both.
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o666))
        raise


def _sweep_partials(path: str) -> None:
    """Delete the temporary files of killed writers, which could otherwise be committed."""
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


def _read_pointer(pointer: str, prefix: bytes = b"") -> str | None:
    """Return the folder that a `.git` or `commondir` file names, or None if it is no such file."""
    with suppress(OSError), open(pointer, "rb") as file:
        if target := os.fsdecode(file.read().removeprefix(prefix).strip()):
            return os.path.realpath(os.path.join(os.path.dirname(pointer), target))
    return None
